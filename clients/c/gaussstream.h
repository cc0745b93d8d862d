/* Reads a stream from a gaussstream server. Compile gaussstream.c with your program, and link with -pthread -lcurl.
 *
 * One thread at a time may use a stream. Streams share nothing. */
#ifndef GAUSSSTREAM_H
#define GAUSSSTREAM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define GS_MUST_CHECK __attribute__((warn_unused_result))
#else
#define GS_MUST_CHECK
#endif

typedef struct gs_stream gs_stream;

enum {
    GS_OK = 0,
    GS_INVALID = 1,           /* An invalid argument, option or field. */
    GS_CONNECTION_FAILED = 2, /* The server is unreachable. If a read failed, a later read tries again. */
    GS_ACCESS_DENIED = 3,     /* The server or a proxy rejected the token or the credentials. */
    GS_PROTOCOL_ERROR = 4,    /* The server's response does not match the request. */
    GS_OUT_OF_MEMORY = 5
};

/* A member that is zero or NULL has its default. The strings are copied. */
typedef struct gs_options {
    const char *token;   /* By default $GAUSSSTREAM_TOKEN. "" sends none. */
    const char *ca;      /* The path of a private CA's PEM file, for https:// and wss://. */
    int allow_plaintext; /* Allows a token or credentials without TLS to a non-loopback host. */
    double timeout;      /* Seconds that a read waits for a byte before it reconnects. By default 30. */
    double retry_for;    /* Seconds that a read keeps reconnecting. By default 120. */
} gs_options;

/* `fields` is a JSON object of fields, or a checkpoint. It and `options` may be NULL.
 * Check gs_error() next, and call gs_close() whether or not the open failed. */
gs_stream *gs_open(const char *url, const char *fields, const gs_options *options);
void gs_close(gs_stream *s);

/* Reads the next `rows` rows, or rows * gs_row_size() values. gs_read requires a float64 stream, and gs_read_float a
 * float32 one. A read that fails does not change the position, though it may have written to `out`. */
GS_MUST_CHECK int gs_read(gs_stream *s, double *out, int64_t rows);
GS_MUST_CHECK int gs_read_float(gs_stream *s, float *out, int64_t rows);

/* Moves to any row from 0 to gs_end(). */
GS_MUST_CHECK int gs_seek(gs_stream *s, int64_t row);

/* Returns JSON that opens this stream at its current row, in any language. It is valid until the next gs_checkpoint
 * or gs_close, and is NULL only if the open failed. */
const char *gs_checkpoint(gs_stream *s);

/* The message and the code of the last open, read or seek: NULL and GS_OK if it succeeded. */
const char *gs_error(const gs_stream *s);
int gs_status(const gs_stream *s);

/* These are all 0 if the open failed. */
int64_t gs_position(const gs_stream *s);        /* The next row. */
int64_t gs_end(const gs_stream *s);             /* The row at which the stream ends. */
int64_t gs_row_size(const gs_stream *s);        /* Values in a row. */
int gs_value_size(const gs_stream *s);          /* Bytes in a value: 8 or 4. */
int gs_ndim(const gs_stream *s);                /* Axes of a row: 0 for a single value. */
int64_t gs_shape(const gs_stream *s, int axis); /* The length of an axis, from 0, or 0 if there is no such axis. */

#ifdef __cplusplus
}
#endif

#endif
