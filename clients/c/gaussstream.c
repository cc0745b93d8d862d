/* A stream is a series of POSTs to /v1/normals. The first requests no rows, and its response contains the checkpoint.
 * Each later request sends that checkpoint back, and requests raw values from the first byte not yet received.
 *
 * libcurl runs only while a caller waits. Between calls, the socket buffer reads ahead and no timeout applies. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "gaussstream.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "values arrive little-endian, and are not converted"
#endif

#define TOKEN_VARIABLE "GAUSSSTREAM_TOKEN"
#define WHITESPACE " \t\r\n"
#define DIGITS "0123456789"
#define MAX_VALUE_COUNT (INT64_C(1) << 53)
#define INITIAL_BACKOFF 0.05
#define MAX_BACKOFF 5.0

enum {
    CURL_BUFFER_BYTES = 256 * 1024,    /* Needs few system calls, and is still in the CPU cache when it is copied. */
    MAX_READ_AHEAD_BYTES = 512 * 1024, /* Above this size libcurl is paused, which makes it copy its buffer. */
    SEEK_READ_AHEAD_BYTES = 32 * 1024,
    MAX_AXES = 64,
    MAX_TOKEN_LENGTH = 512,
    MAX_HEADER_BYTES = 256,
    MAX_NAME_BYTES = 300
};

/* An established connection closed, or the server is shutting down. Callers receive GS_CONNECTION_FAILED. */
enum { CONNECTION_DROPPED = -1 };

/* The headers before POSITION describe the stream, and must be equal in every response. */
enum { SHAPE, DTYPE, END, ALGORITHM, SEED, POSITION, LENGTH, RANGE, ENCODING, HEADER_COUNT };
static const char *const HEADER_NAMES[HEADER_COUNT] = {
    "Gaussstream-Shape",    "Gaussstream-Dtype", "Gaussstream-End", "Gaussstream-Algorithm", "Gaussstream-Seed",
    "Gaussstream-Position", "Content-Length",    "Content-Range",   "Content-Encoding"};

typedef struct {
    char *data; /* NUL-terminated after the first append. */
    size_t size;
    size_t capacity;
} byte_buffer;

/* One request and the state of its response. */
typedef struct {
    int is_active;
    int64_t first_row;
    int64_t row_count;
    int64_t start_byte; /* Bytes of the first row that were already received. */
    char range_header[48];
    struct curl_slist headers_with_range;
    char headers[HEADER_COUNT][MAX_HEADER_BYTES];
    long status;             /* 0 until all headers have arrived. */
    int has_values;          /* The body contains raw values, not text. */
    int64_t skip_bytes;      /* Bytes to discard, from a server that ignored the Range. */
    int64_t remaining_bytes; /* Bytes of values not yet received. */
    int64_t received_bytes;  /* Bytes of the body, whether values or text. */
    int has_delivered;
    int is_paused;
    int error_code; /* The code with which a callback aborted the transfer. */
} http_request;

struct gs_stream {
    CURL *easy;
    CURLM *multi;
    CURLU *url;
    char *query; /* The query of the caller's URL. */
    struct curl_slist *request_headers;
    char server_name[2 * MAX_NAME_BYTES + 32]; /* For error messages, so without credentials, path or query. */
    int is_encrypted;
    int has_ca;
    double timeout;
    double retry_for;
    pid_t owner_pid;

    int is_open;
    char stream_headers[POSITION][MAX_HEADER_BYTES];
    int64_t shape[MAX_AXES];
    int ndim;
    int value_size;
    int64_t row_size;
    int64_t row_bytes;
    int64_t end;
    byte_buffer request_body; /* The caller's fields, replaced by the server's checkpoint once open. */
    size_t position_offset;   /* The offset of the position's digits in request_body. */
    char *checkpoint;

    int64_t position;
    int is_after_seek; /* No request has been sent since the last seek. */
    char *out;         /* The destination of the current read's next byte. */
    size_t pending_bytes;
    byte_buffer read_ahead; /* Bytes received beyond the last read. */
    size_t read_ahead_offset;
    http_request request;
    byte_buffer response_text;

    int status;
    int has_fatal_error; /* Every later read and seek fails in the same way. */
    char message[1400];
    char curl_message[CURL_ERROR_SIZE];
};

/* Errors, memory and time. */

#ifdef __GNUC__
__attribute__((format(printf, 3, 4)))
#endif
static int set_error(gs_stream *stream, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stream->message, sizeof stream->message, format, arguments);
    va_end(arguments);
    return code;
}

static int report_out_of_memory(gs_stream *stream) { return set_error(stream, GS_OUT_OF_MEMORY, "out of memory"); }

static int report_dropped(gs_stream *stream) {
    return set_error(stream, CONNECTION_DROPPED, "%s dropped the connection", stream->server_name);
}

static int append_bytes(byte_buffer *buffer, const char *data, size_t size) {
    if (buffer->size + size >= buffer->capacity) {
        size_t capacity = 2 * buffer->size + size + 1;
        char *new_data = (char *)realloc(buffer->data, capacity);
        if (!new_data) return 0;
        buffer->data = new_data;
        buffer->capacity = capacity;
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return 1;
}

static double get_time(void) {
    struct timespec current_time;
    clock_gettime(CLOCK_MONOTONIC, &current_time);
    return (double)current_time.tv_sec + 1e-9 * (double)current_time.tv_nsec;
}

static double get_minimum(double a, double b) { return a < b ? a : b; }

static void wait_for_socket(gs_stream *stream, double seconds) {
    curl_multi_poll(stream->multi, NULL, 0, (int)(1000 * get_minimum(seconds, 1)) + 1, NULL);
}

/* Retry and stall rules. They perform no I/O and read no clock, so they share the other clients' test cases. */

typedef enum {
    RETRY,
    FAIL,              /* This call fails, and a later call tries again. */
    RETRIES_EXHAUSTED, /* As FAIL, because the attempts have failed for longer than retry_for. */
    FAIL_PERMANENTLY   /* Every later call fails too. */
} retry_decision;

typedef struct {
    double retry_for;
    double backoff;         /* The maximum delay before the next attempt, in seconds. */
    double failure_seconds; /* The duration of the attempts since values last arrived. */
} retry_policy;

static retry_policy create_retry_policy(double retry_for) {
    retry_policy policy = {retry_for, 0, 0};
    return policy;
}

static void reset_retry_policy(retry_policy *policy) { *policy = create_retry_policy(policy->retry_for); }

/* Decides what follows an attempt that failed with `code` after `seconds`, and updates the backoff. */
static retry_decision decide_retry(retry_policy *policy, int code, double seconds, int has_delivered, int was_opened) {
    if (code != CONNECTION_DROPPED && code != GS_CONNECTION_FAILED) return FAIL_PERMANENTLY;
    if (code != CONNECTION_DROPPED && !was_opened) return FAIL; /* The URL is probably wrong. */
    if (has_delivered) {
        reset_retry_policy(policy);
    } else {
        policy->failure_seconds += seconds;
    }
    if (policy->failure_seconds > policy->retry_for) {
        reset_retry_policy(policy);
        return RETRIES_EXHAUSTED;
    }
    policy->backoff = policy->backoff > 0 ? get_minimum(2 * policy->backoff, MAX_BACKOFF) : INITIAL_BACKOFF;
    return RETRY;
}

typedef struct {
    double timeout;
    double deadline;
    int64_t byte_count; /* -1 before the first check, which therefore sets the deadline. */
} stall_detector;

static stall_detector create_stall_detector(double timeout) {
    stall_detector detector = {timeout, 0, -1};
    return detector;
}

/* Returns whether `byte_count`, the total transferred at `current_time`, has been constant for over the timeout. */
static int detect_stall(stall_detector *detector, int64_t byte_count, double current_time) {
    if (byte_count != detector->byte_count) {
        detector->byte_count = byte_count;
        detector->deadline = current_time + detector->timeout;
    }
    return current_time > detector->deadline;
}

/* Process-wide state: libcurl's initialisation, and SIGPIPE. */

static CURLcode global_init_result;

static void run_global_init(void) { global_init_result = curl_global_init(CURL_GLOBAL_DEFAULT); }

/* The implicit initialisation in curl_easy_init is not thread-safe before libcurl 7.84. */
static CURLcode initialize_libcurl(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, run_global_init);
    return global_init_result;
}

typedef struct {
    sigset_t sigpipe_set;
    sigset_t saved_mask;
    int was_pending; /* The caller had a SIGPIPE pending, which must not be discarded. */
} sigpipe_guard;

/* Before libcurl 7.87, a TLS write to a closed socket raises SIGPIPE. The signal's handler is shared by all threads,
 * so every libcurl call that can write runs with SIGPIPE blocked in the calling thread instead. */
static void block_sigpipe(sigpipe_guard *guard) {
    sigset_t pending;
    sigemptyset(&guard->sigpipe_set);
    sigaddset(&guard->sigpipe_set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &guard->sigpipe_set, &guard->saved_mask);
    guard->was_pending =
        sigismember(&guard->saved_mask, SIGPIPE) && !sigpending(&pending) && sigismember(&pending, SIGPIPE);
}

/* Discards a SIGPIPE that was raised since block_sigpipe. */
static void restore_sigpipe(const sigpipe_guard *guard) {
#if _POSIX_REALTIME_SIGNALS > 0 /* macOS has no sigtimedwait, and libcurl sets SO_NOSIGPIPE there. */
    static const struct timespec zero_timeout = {0, 0};
    if (!guard->was_pending) sigtimedwait(&guard->sigpipe_set, NULL, &zero_timeout);
#endif
    pthread_sigmask(SIG_SETMASK, &guard->saved_mask, NULL);
}

/* Text. JSON is only searched here: the server parses it. */

/* Advances `*text` past the digits. Returns -1 if there are none, or more than 18. */
static int64_t parse_integer(const char **text) {
    size_t digits = strspn(*text, DIGITS);
    int64_t value = digits && digits <= 18 ? strtoll(*text, NULL, 10) : -1;
    *text += digits;
    return value;
}

static int64_t parse_integer_string(const char *text) {
    int64_t value = parse_integer(&text);
    return *text ? -1 : value;
}

/* Adjusts `*text` and `*size` to exclude leading and trailing whitespace. */
static void trim_whitespace(const char **text, size_t *size) {
    while (*size && strchr(WHITESPACE, (*text)[*size - 1])) --*size;
    while (*size && strchr(WHITESPACE, **text)) {
        ++*text;
        --*size;
    }
}

static const char *skip_whitespace(const char *text) { return text + strspn(text, WHITESPACE); }

/* Returns the end of the JSON value, or NULL if it is unterminated. */
static const char *skip_value(const char *cursor) {
    size_t depth = 0;
    if (*cursor != '"' && *cursor != '[' && *cursor != '{') return cursor + strcspn(cursor, ",]}" WHITESPACE);
    do {
        if (*cursor == '"') {
            for (cursor++; *cursor && *cursor != '"'; cursor++) {
                if (*cursor == '\\' && cursor[1]) cursor++;
            }
        } else if (*cursor == '[' || *cursor == '{') {
            depth++;
        } else if (*cursor == ']' || *cursor == '}') {
            depth--;
        }
        if (!*cursor++) return NULL;
    } while (depth);
    return cursor;
}

/* Returns the start of a top-level member's value, or NULL if there is no such member. */
static const char *find_member(const char *object, const char *name) {
    size_t size = strlen(name);
    const char *cursor = skip_whitespace(object);
    if (*cursor != '{') return NULL;
    do {
        const char *key = skip_whitespace(cursor + 1);
        const char *value;
        if (*key != '"' || !(cursor = skip_value(key)) || *(cursor = skip_whitespace(cursor)) != ':') return NULL;
        value = skip_whitespace(cursor + 1);
        if (!(cursor = skip_value(value))) return NULL;
        if (!strncmp(key + 1, name, size) && key[size + 1] == '"') return value;
        cursor = skip_whitespace(cursor);
    } while (*cursor == ',');
    return NULL;
}

static int has_member_value(const char *object, const char *name, const char *json) {
    const char *value = find_member(object, name);
    return value && !strncmp(value, json, strlen(json));
}

/* Returns whether the member is an integer, quoted or not, that differs from `digits`. */
static int has_different_integer(const char *object, const char *name, const char *digits) {
    const char *value = find_member(object, name);
    size_t size;
    if (!value) return 0;
    if (*value == '"') value++;
    while (*value == '0' && strspn(value + 1, DIGITS)) value++;
    size = strspn(value, DIGITS);
    if (!size || !strchr("\",}" WHITESPACE, value[size])) return 0;
    return size != strlen(digits) || memcmp(value, digits, size);
}

static int is_printable(char c) { return c >= ' ' && c <= '~'; }

/* Copies a terminated JSON string as printable ASCII. Only the escapes of quotes and backslashes are decoded. */
static void copy_string(char *out, size_t capacity, const char *json) {
    for (json++; *json != '"' && capacity > 1; json++, capacity--) {
        if (*json == '\\' && (json[1] == '"' || json[1] == '\\')) json++;
        *out++ = is_printable(*json) ? *json : '?';
    }
    *out = '\0';
}

/* The endpoint: URL, credentials, CA and proxy. All are validated before the first connection. */

/* Returns the part's length, which is 0 if the URL has none. A part that exceeds `capacity` is truncated. */
static size_t copy_url_part(CURLU *url, CURLUPart part_id, char *out, size_t capacity) {
    char *part = NULL;
    size_t size;
    curl_url_get(url, part_id, &part, CURLU_DEFAULT_PORT);
    size = part ? strlen(part) : 0;
    snprintf(out, capacity, "%s", part ? part : "");
    curl_free(part);
    return size;
}

static int is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
    return curl_strequal(host, "localhost") || !strcmp(host, "[::1]");
}

static int has_credentials(CURLU *url) {
    char unused[1];
    return copy_url_part(url, CURLUPART_USER, unused, 1) || copy_url_part(url, CURLUPART_PASSWORD, unused, 1);
}

static void remove_suffix(char *text, const char *suffix) {
    size_t size = strlen(text);
    if (size >= strlen(suffix) && !strcmp(text + size - strlen(suffix), suffix)) text[size - strlen(suffix)] = '\0';
}

static int set_url(gs_stream *stream, const char *url, char *host, char *port) {
    static const char *const schemes[] = {"ws://", "http://", "wss://", "https://"};
    char text[8192];
    const char *scheme = NULL;
    size_t size;
    for (int i = 0; url && i < 4; i++) {
        if (curl_strnequal(url, schemes[i], strlen(schemes[i]))) {
            scheme = schemes[i];
            stream->is_encrypted = i >= 2;
        }
    }
    if (!scheme || url[strlen(scheme)] == '/' ||
        snprintf(text, sizeof text, "%s://%s", stream->is_encrypted ? "https" : "http", url + strlen(scheme)) > 8000 ||
        curl_url_set(stream->url, CURLUPART_URL, text, 0) ||
        copy_url_part(stream->url, CURLUPART_HOST, host, 256) >= 256) {
        return set_error(stream, GS_INVALID, "url must have the form http://HOST:PORT or https://HOST:PORT");
    }
    copy_url_part(stream->url, CURLUPART_PORT, port, 8);
    snprintf(stream->server_name, sizeof stream->server_name, "%s%s:%s", scheme, host, port);
    curl_url_get(stream->url, CURLUPART_QUERY, &stream->query, 0);

    copy_url_part(stream->url, CURLUPART_PATH, text, sizeof text - 16);
    size = strlen(text);
    while (size && text[size - 1] == '/') text[--size] = '\0';
    remove_suffix(text, "/v1/stream");
    remove_suffix(text, "/v1/normals");
    strcat(text, "/v1/normals");
    return curl_url_set(stream->url, CURLUPART_PATH, text, 0) ? report_out_of_memory(stream) : GS_OK;
}

static int add_header(gs_stream *stream, const char *header) {
    struct curl_slist *headers = curl_slist_append(stream->request_headers, header);
    if (!headers) return report_out_of_memory(stream);
    stream->request_headers = headers;
    return GS_OK;
}

static int set_token(gs_stream *stream, const gs_options *options, const char *host) {
    char header[MAX_TOKEN_LENGTH + 32];
    const char *token = options->token ? options->token : getenv(TOKEN_VARIABLE);
    const char *token_source = options->token ? "the token" : "the token in " TOKEN_VARIABLE;
    size_t size = token ? strlen(token) : 0;
    size_t printable_count = 0;
    trim_whitespace(&token, &size);
    while (printable_count < size && is_printable(token[printable_count])) printable_count++;
    if (size > MAX_TOKEN_LENGTH || printable_count < size) {
        return set_error(stream, GS_INVALID, "token must be at most %d printable ASCII characters; %s has %zu bytes%s",
                         MAX_TOKEN_LENGTH, token_source, size,
                         printable_count < size ? ", including other characters" : "");
    }
    if ((size || has_credentials(stream->url)) &&
        !(stream->is_encrypted || options->allow_plaintext || is_loopback(host))) {
        return set_error(stream, GS_INVALID, "%s would reach %s unencrypted: use https://, or set allow_plaintext",
                         size ? token_source : "the credentials in the url", stream->server_name);
    }
    if (!size) return GS_OK;
    if (has_credentials(stream->url)) {
        return set_error(stream, GS_INVALID,
                         "%s and the credentials in the url both require the Authorization header: pass only one",
                         token_source);
    }
    snprintf(header, sizeof header, "Authorization: Bearer %.*s", (int)size, token);
    return add_header(stream, header);
}

static int set_ca(gs_stream *stream, const char *ca) {
    if (!ca) {
        const char *system_ca_file = getenv("SSL_CERT_FILE");
        if (system_ca_file && *system_ca_file) curl_easy_setopt(stream->easy, CURLOPT_CAINFO, system_ca_file);
        return GS_OK;
    }
    if (!stream->is_encrypted) {
        return set_error(stream, GS_INVALID, "ca requires an https:// or wss:// url, but url is %s",
                         stream->server_name);
    }
    if (access(ca, R_OK)) return set_error(stream, GS_INVALID, "cannot read ca \"%.200s\": %s", ca, strerror(errno));
    stream->has_ca = 1;
    /* Replaces the system's CA directory with a path that has no certificates. From libcurl 8.21, NULL restores the
     * default. A TLS backend without CA directories rejects the option, which is safe. */
    if (curl_easy_setopt(stream->easy, CURLOPT_CAPATH, "/dev/null") == CURLE_OUT_OF_MEMORY) {
        return report_out_of_memory(stream);
    }
    return curl_easy_setopt(stream->easy, CURLOPT_CAINFO, ca) ? report_out_of_memory(stream) : GS_OK;
}

static const char *get_environment_variable(const char *lowercase_name, const char *uppercase_name) {
    const char *value = getenv(lowercase_name);
    if (!value && uppercase_name) value = getenv(uppercase_name);
    return value ? value : "";
}

/* Returns whether no_proxy lists `name` or one of its parent domains. libcurl's matching does not support ports. */
static int is_in_no_proxy(const char *name) {
    const char *entry = get_environment_variable("no_proxy", "NO_PROXY");
    size_t name_size = strlen(name);
    if (!strcmp(entry, "*")) return 1;
    while (*(entry += strspn(entry, ",." WHITESPACE))) {
        size_t size = strcspn(entry, "," WHITESPACE);
        if (size <= name_size) {
            const char *tail = name + name_size - size;
            if (curl_strnequal(tail, entry, size) && (tail == name || tail[-1] == '.')) return 1;
        }
        entry += size;
    }
    return 0;
}

static int set_proxy(gs_stream *stream, const char *host, const char *port) {
    /* Under CGI, a remote client can set HTTP_PROXY through a request header. */
    const char *proxy = stream->is_encrypted
                            ? get_environment_variable("https_proxy", "HTTPS_PROXY")
                            : get_environment_variable("http_proxy", getenv("REQUEST_METHOD") ? NULL : "HTTP_PROXY");
    char name[MAX_NAME_BYTES];
    char scheme[8] = "";
    char proxy_port[8] = "";
    size_t server_size = strlen(stream->server_name);
    CURLU *url;
    snprintf(name, sizeof name, "%s:%s", host, port);
    if (!*proxy || is_loopback(host) || is_in_no_proxy(host) || is_in_no_proxy(name)) {
        return curl_easy_setopt(stream->easy, CURLOPT_PROXY, "") ? report_out_of_memory(stream) : GS_OK;
    }
    if (!(url = curl_url())) return report_out_of_memory(stream);
    if (!curl_url_set(url, CURLUPART_URL, proxy, CURLU_GUESS_SCHEME)) {
        copy_url_part(url, CURLUPART_SCHEME, scheme, sizeof scheme);
        copy_url_part(url, CURLUPART_HOST, name, sizeof name);
        copy_url_part(url, CURLUPART_PORT, proxy_port, sizeof proxy_port);
    }
    curl_url_cleanup(url);
    if (strcmp(scheme, "http")) {
        return set_error(stream, GS_INVALID, "%s_proxy must have the form http://HOST:PORT, unless no_proxy lists %s",
                         stream->is_encrypted ? "https" : "http", host);
    }
    snprintf(stream->server_name + server_size, sizeof stream->server_name - server_size,
             " through the proxy http://%s:%s", name, proxy_port);
    curl_easy_setopt(stream->easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(stream->easy, CURLOPT_PROXYPORT, atol(proxy_port));
    curl_easy_setopt(stream->easy, CURLOPT_HTTPPROXYTUNNEL, 1L); /* A proxy might buffer an unbounded response. */
    curl_easy_setopt(stream->easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    return curl_easy_setopt(stream->easy, CURLOPT_PROXY, proxy) ? report_out_of_memory(stream) : GS_OK;
}

/* Responses. No value reaches the caller before the headers of its response have been validated. */

static int report_invalid_header(gs_stream *stream, int header_index) {
    return set_error(stream, GS_PROTOCOL_ERROR, "%s sent a response with an invalid or missing %s header",
                     stream->server_name, HEADER_NAMES[header_index]);
}

static int validate_headers(gs_stream *stream) {
    http_request *request = &stream->request;
    int64_t total_bytes = request->row_count * stream->row_bytes;
    char range_header[80] = "";
    for (int i = 0; i < POSITION; i++) {
        if (strcmp(request->headers[i], stream->stream_headers[i])) return report_invalid_header(stream, i);
    }
    if (parse_integer_string(request->headers[POSITION]) != request->first_row) {
        return report_invalid_header(stream, POSITION);
    }
    if (request->status == 206) {
        snprintf(range_header, sizeof range_header, "bytes %" PRId64 "-%" PRId64 "/%" PRId64, request->start_byte,
                 total_bytes - 1, total_bytes);
    } else {
        request->skip_bytes = request->start_byte;
    }
    request->remaining_bytes = total_bytes - request->start_byte;
    if (strcmp(request->headers[RANGE], range_header)) return report_invalid_header(stream, RANGE);
    if (parse_integer_string(request->headers[LENGTH]) != request->skip_bytes + request->remaining_bytes) {
        return report_invalid_header(stream, LENGTH);
    }
    if (*request->headers[ENCODING]) return report_invalid_header(stream, ENCODING);
    request->has_values = 1;
    return GS_OK;
}

static int parse_header_line(gs_stream *stream, const char *line, size_t size) {
    http_request *request = &stream->request;
    if (request->status) return GS_OK; /* A trailer. */
    trim_whitespace(&line, &size);
    if (!size) {
        curl_easy_getinfo(stream->easy, CURLINFO_RESPONSE_CODE, &request->status);
        if (request->status < 200) { /* An interim (1xx) response. */
            request->status = 0;
            memset(request->headers, 0, sizeof request->headers);
        }
        return stream->is_open && (request->status == 200 || request->status == 206) ? validate_headers(stream) : GS_OK;
    }
    for (int i = 0; i < HEADER_COUNT; i++) {
        size_t name_size = strlen(HEADER_NAMES[i]);
        if (size > name_size && line[name_size] == ':' && curl_strnequal(line, HEADER_NAMES[i], name_size)) {
            line += name_size + 1;
            size -= name_size + 1;
            trim_whitespace(&line, &size);
            if (size >= MAX_HEADER_BYTES) return report_invalid_header(stream, i);
            snprintf(request->headers[i], MAX_HEADER_BYTES, "%.*s", (int)size, line);
            break;
        }
    }
    return GS_OK;
}

/* Copies up to `pending_bytes` to the current read's output, and returns the byte count. */
static size_t copy_to_output(gs_stream *stream, const char *data, size_t size) {
    if (size > stream->pending_bytes) size = stream->pending_bytes;
    if (size) {
        memcpy(stream->out, data, size);
        stream->out += size;
        stream->pending_bytes -= size;
    }
    return size;
}

static int receive_values(gs_stream *stream, const char *data, size_t size) {
    http_request *request = &stream->request;
    size_t consumed_bytes = request->skip_bytes < (int64_t)size ? (size_t)request->skip_bytes : size;
    request->skip_bytes -= (int64_t)consumed_bytes;
    request->remaining_bytes -= (int64_t)(size - consumed_bytes);
    if (request->remaining_bytes < 0) {
        return set_error(stream, GS_PROTOCOL_ERROR, "%s sent more values than the %" PRId64 " rows requested",
                         stream->server_name, request->row_count);
    }
    if (consumed_bytes < size) request->has_delivered = 1;
    consumed_bytes += copy_to_output(stream, data + consumed_bytes, size - consumed_bytes);
    if (consumed_bytes == size) return GS_OK;
    return append_bytes(&stream->read_ahead, data + consumed_bytes, size - consumed_bytes)
               ? GS_OK
               : report_out_of_memory(stream);
}

static int report_http_status(gs_stream *stream) {
    long status = stream->request.status;
    const char *text = stream->response_text.size ? stream->response_text.data : "";
    const char *message = find_member(text, "message");
    if (status >= 400 && message && *message == '"' && find_member(text, "code") && find_member(text, "retry")) {
        char reason[501];
        copy_string(reason, sizeof reason, message);
        if (has_member_value(text, "retry", "true")) {
            int code = GS_CONNECTION_FAILED;
            if (has_member_value(text, "code", "\"shutdown\"")) code = CONNECTION_DROPPED;
            return set_error(stream, code, "%s: %s", stream->server_name, reason);
        }
        if (has_member_value(text, "code", "\"invalid\"")) return set_error(stream, GS_INVALID, "%s", reason);
        if (status == 401 || status == 403) return set_error(stream, GS_ACCESS_DENIED, "%s", reason);
        return set_error(stream, GS_PROTOCOL_ERROR, "the server rejected a request: %s", reason);
    }
    if (status == 401 || status == 403 || status == 407) {
        return set_error(stream, GS_ACCESS_DENIED, "%s rejected the connection with HTTP %ld", stream->server_name,
                         status);
    }
    if (status == 413) {
        return set_error(stream, GS_PROTOCOL_ERROR,
                         "%s, or a proxy, rejected the %zu bytes of fields as too large (HTTP 413)",
                         stream->server_name, stream->request_body.size);
    }
    if (status >= 300 && status < 400) {
        return set_error(stream, GS_CONNECTION_FAILED, "%s sent a redirect (HTTP %ld), which is never followed",
                         stream->server_name, status);
    }
    if (status < 500) {
        return set_error(stream, GS_CONNECTION_FAILED,
                         "%s has no gaussstream server that accepts POST at that path (HTTP %ld)", stream->server_name,
                         status);
    }
    return set_error(stream, GS_CONNECTION_FAILED, "cannot reach %s: HTTP %ld", stream->server_name, status);
}

static int receive_text(gs_stream *stream, const char *data, size_t size) {
    /* The checkpoint may format the caller's numbers with more digits. */
    size_t max_size = 8 * stream->request_body.size + 1024 * 1024;
    if (stream->response_text.size > max_size) {
        if (stream->request.status != 200) return report_http_status(stream);
        return set_error(stream, GS_PROTOCOL_ERROR, "%s sent a checkpoint that exceeds the limit of %zu bytes",
                         stream->server_name, max_size);
    }
    return append_bytes(&stream->response_text, data, size) ? GS_OK : report_out_of_memory(stream);
}

static size_t handle_header(char *data, size_t item_size, size_t size, void *user_data) {
    gs_stream *stream = (gs_stream *)user_data;
    stream->request.error_code = parse_header_line(stream, data, item_size * size);
    return stream->request.error_code ? 0 : size;
}

static size_t handle_body(char *data, size_t item_size, size_t size, void *user_data) {
    gs_stream *stream = (gs_stream *)user_data;
    http_request *request = &stream->request;
    if (stream->read_ahead.size >= MAX_READ_AHEAD_BYTES) {
        request->is_paused = 1;
        return CURL_WRITEFUNC_PAUSE;
    }
    request->received_bytes += (int64_t)size;
    request->error_code = request->has_values ? receive_values(stream, data, item_size * size)
                                              : receive_text(stream, data, item_size * size);
    return request->error_code ? 0 : size;
}

static int report_unreachable(gs_stream *stream, const char *reason) {
    return set_error(stream, GS_CONNECTION_FAILED, "cannot reach %s: %s", stream->server_name, reason);
}

/* Reports a transfer that ended before its response headers were complete. */
static int report_curl_error(gs_stream *stream, CURLcode result) {
    long proxy_status = 0;
    long system_error = 0;
    curl_easy_getinfo(stream->easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    curl_easy_getinfo(stream->easy, CURLINFO_OS_ERRNO, &system_error);
    if (proxy_status >= 300) {
        int is_denied = proxy_status == 401 || proxy_status == 403 || proxy_status == 407;
        return set_error(stream, is_denied ? GS_ACCESS_DENIED : GS_CONNECTION_FAILED,
                         "cannot reach %s: the proxy returned HTTP %ld", stream->server_name, proxy_status);
    }
    switch (result) {
    case CURLE_OUT_OF_MEMORY:
        return report_out_of_memory(stream);
    case CURLE_SSL_CACERT_BADFILE:
        return set_error(stream, GS_INVALID, "cannot read %s: it is not a PEM file of certificates",
                         stream->has_ca ? "ca" : "the system's CA file");
    case CURLE_PEER_FAILED_VERIFICATION:
        return set_error(stream, GS_CONNECTION_FAILED, "cannot reach %s: its certificate was rejected: %s%s",
                         stream->server_name, stream->curl_message,
                         stream->has_ca ? "" : "; a private CA requires the ca option");
    case CURLE_SSL_CONNECT_ERROR:
        return report_unreachable(stream, "the TLS handshake failed; a server without TLS requires http://");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return report_unreachable(stream, "unknown host");
    case CURLE_COULDNT_CONNECT:
        return report_unreachable(stream, system_error ? strerror((int)system_error) : curl_easy_strerror(result));
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return report_unreachable(stream, "its response is not HTTP");
    case CURLE_OK:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
        return report_unreachable(stream, stream->is_encrypted
                                              ? "it closed the connection"
                                              : "it closed the connection; a server with TLS requires https://");
    default:
        return report_unreachable(stream, curl_easy_strerror(result));
    }
}

static int get_transfer_status(gs_stream *stream, CURLcode result) {
    const http_request *request = &stream->request;
    if (!request->status) return report_curl_error(stream, result);
    if (request->has_values) return request->remaining_bytes ? report_dropped(stream) : GS_OK;
    if (request->status != 200) return report_http_status(stream);
    return result ? report_dropped(stream) : GS_OK;
}

/* Requests and retries. */

static void end_request(gs_stream *stream) {
    sigpipe_guard guard;
    if (!stream->request.is_active) return;
    block_sigpipe(&guard);
    curl_multi_remove_handle(stream->multi, stream->easy);
    restore_sigpipe(&guard);
    stream->request.is_active = 0;
}

static void clear_read_ahead(gs_stream *stream) {
    stream->read_ahead.size = 0;
    stream->read_ahead_offset = 0;
}

/* `next_byte` is the first byte not yet received, counted from the start of the stream. */
static int start_request(gs_stream *stream, int64_t next_byte) {
    http_request *request = &stream->request;
    char query[96] = "count=0&format=json";
    memset(request, 0, sizeof *request);
    stream->response_text.size = 0;
    if (stream->is_open) {
        request->first_row = next_byte / stream->row_bytes;
        request->start_byte = next_byte % stream->row_bytes;
        request->row_count = stream->end - request->first_row;
        /* Another seek may follow, and only a finished response allows the connection to be reused. */
        if (stream->is_after_seek) {
            int64_t rows =
                (request->start_byte + (int64_t)stream->pending_bytes + SEEK_READ_AHEAD_BYTES) / stream->row_bytes;
            if (rows < request->row_count) request->row_count = rows;
            stream->is_after_seek = 0;
        }
        snprintf(query, sizeof query, "position=%" PRId64 "&count=%" PRId64 "&format=raw", request->first_row,
                 request->row_count);
    }
    /* Range is a custom header, because CURLOPT_RANGE on a POST describes the upload. */
    snprintf(request->range_header, sizeof request->range_header, "Range: bytes=%" PRId64 "-", request->start_byte);
    request->headers_with_range.data = request->range_header;
    request->headers_with_range.next = stream->request_headers;
    if (curl_url_set(stream->url, CURLUPART_QUERY, stream->query, 0) ||
        curl_url_set(stream->url, CURLUPART_QUERY, query, CURLU_APPENDQUERY) ||
        curl_easy_setopt(stream->easy, CURLOPT_CURLU, stream->url) ||
        curl_easy_setopt(stream->easy, CURLOPT_HTTPHEADER,
                         request->start_byte ? &request->headers_with_range : stream->request_headers) ||
        curl_easy_setopt(stream->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)stream->request_body.size) ||
        curl_easy_setopt(stream->easy, CURLOPT_POSTFIELDS, stream->request_body.data)) {
        return report_out_of_memory(stream);
    }
    /* Created only here: a multi handle changes the SIGPIPE handler until it inherits NOSIGNAL from an easy handle. */
    if (!stream->multi) stream->multi = curl_multi_init();
    if (!stream->multi || curl_multi_add_handle(stream->multi, stream->easy)) return report_out_of_memory(stream);
    request->is_active = 1;
    return GS_OK;
}

/* Runs the request until it ends or the current read is complete. */
static int run_request(gs_stream *stream) {
    http_request *request = &stream->request;
    stall_detector detector = create_stall_detector(stream->timeout);
    if (request->is_paused) {
        request->is_paused = 0;
        if (curl_easy_pause(stream->easy, CURLPAUSE_CONT) && !request->error_code) return report_out_of_memory(stream);
        if (!request->error_code && !stream->pending_bytes) return GS_OK;
    }
    while (!request->error_code) {
        int count;
        int has_progress;
        curl_off_t sent_bytes = 0;
        CURLMsg *completion;
        if (curl_multi_perform(stream->multi, &count)) return report_out_of_memory(stream);
        if (request->error_code) break;
        if ((completion = curl_multi_info_read(stream->multi, &count))) {
            int code = get_transfer_status(stream, completion->data.result);
            end_request(stream);
            /* A failure does not affect a read that is complete. The next read sends a new request. */
            return stream->is_open && !stream->pending_bytes ? GS_OK : code;
        }
        if (stream->is_open && !stream->pending_bytes) return GS_OK;
        curl_easy_getinfo(stream->easy, CURLINFO_SIZE_UPLOAD_T, &sent_bytes);
        has_progress = request->received_bytes + sent_bytes != detector.byte_count;
        if (detect_stall(&detector, request->received_bytes + sent_bytes, get_time())) {
            return set_error(stream, GS_CONNECTION_FAILED, "cannot reach %s: no response within timeout (%g s)",
                             stream->server_name, stream->timeout);
        }
        if (!has_progress) wait_for_socket(stream, detector.deadline - get_time());
    }
    return request->error_code;
}

/* Waits for 50% to 100% of `backoff` and returns the delay. The jitter desynchronises clients that failed together. */
static double wait_with_jitter(gs_stream *stream, double backoff) {
    double start_time = get_time();
    double delay = backoff * (0.5 + (double)((uint64_t)(start_time * 1e9) % 1009) / 2018);
    double remaining_seconds;
    while ((remaining_seconds = start_time + delay - get_time()) > 0) wait_for_socket(stream, remaining_seconds);
    return delay;
}

/* Fetches the first response or, once the stream is open, the `pending_bytes` that precede byte `end_byte`. */
static int fetch_with_retries(gs_stream *stream, int64_t end_byte) {
    retry_policy policy = create_retry_policy(stream->retry_for);
    for (;;) {
        double delay = wait_with_jitter(stream, policy.backoff);
        double start_time = get_time();
        double seconds;
        size_t message_size;
        int code = stream->request.is_active ? GS_OK : start_request(stream, end_byte - (int64_t)stream->pending_bytes);
        if (!code) {
            sigpipe_guard guard;
            block_sigpipe(&guard);
            code = run_request(stream);
            restore_sigpipe(&guard);
        }
        if (!code && !stream->pending_bytes) return GS_OK;
        end_request(stream);
        if (!code) { /* The short request after a seek has finished, and the read needs more rows. */
            reset_retry_policy(&policy);
            continue;
        }
        seconds =
            delay + get_minimum(get_time() - start_time, stream->timeout); /* The process may have been suspended. */
        switch (decide_retry(&policy, code, seconds, stream->request.has_delivered, stream->is_open)) {
        case RETRY:
            break;
        case FAIL:
            return code;
        case RETRIES_EXHAUSTED:
            message_size = strlen(stream->message);
            snprintf(stream->message + message_size, sizeof stream->message - message_size, " (gave up after %g s)",
                     stream->retry_for);
            return GS_CONNECTION_FAILED;
        case FAIL_PERMANENTLY:
            stream->has_fatal_error = 1;
            return code;
        }
    }
}

/* Opening. */

static int configure_transport(gs_stream *stream, const char *url, const gs_options *options) {
    char host[256];
    char port[8];
    int code;
    if (!(options->timeout >= 0)) {
        return set_error(stream, GS_INVALID, "timeout is %g; it must be a positive number of seconds",
                         options->timeout);
    }
    if (!(options->retry_for >= 0)) {
        return set_error(stream, GS_INVALID, "retry_for is %g; it must be a positive number of seconds",
                         options->retry_for);
    }
    stream->timeout = options->timeout > 0 ? options->timeout : 30;
    stream->retry_for = options->retry_for > 0 ? options->retry_for : 120;
    if (initialize_libcurl()) {
        return set_error(stream, GS_CONNECTION_FAILED, "curl_global_init failed: %s",
                         curl_easy_strerror(global_init_result));
    }
    if (!(stream->url = curl_url()) || !(stream->easy = curl_easy_init())) return report_out_of_memory(stream);
    /* Set before any validation can fail: without it, even curl_easy_cleanup changes the SIGPIPE handler. */
    curl_easy_setopt(stream->easy, CURLOPT_NOSIGNAL, 1L);
    if ((code = set_url(stream, url, host, port)) || (code = set_token(stream, options, host)) ||
        (code = set_ca(stream, options->ca)) || (code = set_proxy(stream, host, port)) ||
        (code = add_header(stream, "Content-Type: application/json")) || (code = add_header(stream, "Expect:"))) {
        return code;
    }
    /* libcurl's defaults already follow no redirect and read no netrc file. */
    curl_easy_setopt(stream->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1); /* TCP does the flow control. */
    curl_easy_setopt(stream->easy, CURLOPT_BUFFERSIZE, (long)CURL_BUFFER_BYTES);
    curl_easy_setopt(stream->easy, CURLOPT_ERRORBUFFER, stream->curl_message);
    curl_easy_setopt(stream->easy, CURLOPT_HEADERFUNCTION, handle_header);
    curl_easy_setopt(stream->easy, CURLOPT_HEADERDATA, stream);
    curl_easy_setopt(stream->easy, CURLOPT_WRITEFUNCTION, handle_body);
    curl_easy_setopt(stream->easy, CURLOPT_WRITEDATA, stream);
    return GS_OK;
}

static int set_fields(gs_stream *stream, const char *fields) {
    /* The query of each request overrides these two, so the server would ignore them. */
    if (find_member(fields, "count")) {
        return set_error(stream, GS_INVALID, "fields contains \"count\", which is not a field: use \"stop\"");
    }
    if (find_member(fields, "format")) {
        return set_error(stream, GS_INVALID,
                         "fields contains \"format\", which is not a field: reads return raw values");
    }
    return append_bytes(&stream->request_body, fields, strlen(fields)) ? GS_OK : report_out_of_memory(stream);
}

static int parse_shape(gs_stream *stream, const char *text) {
    stream->row_size = 1;
    if (!strcmp(text, "()")) return 1;
    do {
        int64_t length = parse_integer(&text);
        if (length < 1 || length > MAX_VALUE_COUNT / stream->row_size || stream->ndim == MAX_AXES) return 0;
        stream->shape[stream->ndim++] = length;
        stream->row_size *= length;
    } while (*text++ == ',');
    return !text[-1];
}

static int parse_layout(gs_stream *stream) {
    const http_request *request = &stream->request;
    for (int i = 0; i <= POSITION; i++) {
        if (!*request->headers[i]) return report_invalid_header(stream, i);
    }
    memcpy(stream->stream_headers, request->headers, sizeof stream->stream_headers);
    if (!parse_shape(stream, request->headers[SHAPE])) return report_invalid_header(stream, SHAPE);
    if (!strcmp(request->headers[DTYPE], "float64")) stream->value_size = 8;
    if (!strcmp(request->headers[DTYPE], "float32")) stream->value_size = 4;
    if (!stream->value_size) return report_invalid_header(stream, DTYPE);
    stream->row_bytes = stream->row_size * stream->value_size;
    stream->end = parse_integer_string(request->headers[END]);
    if (stream->end < 0 || stream->end > MAX_VALUE_COUNT / stream->row_size) return report_invalid_header(stream, END);
    stream->position = parse_integer_string(request->headers[POSITION]);
    if (stream->position < 0 || stream->position > stream->end ||
        has_different_integer(stream->request_body.data, "position", request->headers[POSITION])) {
        return report_invalid_header(stream, POSITION);
    }
    return has_different_integer(stream->request_body.data, "seed", request->headers[SEED])
               ? report_invalid_header(stream, SEED)
               : GS_OK;
}

static int parse_checkpoint(gs_stream *stream) {
    const char *start = stream->response_text.size ? find_member(stream->response_text.data, "checkpoint") : NULL;
    const char *position = start ? find_member(start, "position") : NULL;
    const char *position_end = position;
    if (!position || parse_integer(&position_end) != stream->position || position_end != skip_value(position) ||
        !find_member(start, "seed") || has_different_integer(start, "seed", stream->stream_headers[SEED])) {
        return set_error(stream, GS_PROTOCOL_ERROR, "%s sent a malformed checkpoint", stream->server_name);
    }
    stream->position_offset = (size_t)(position - start);
    stream->request_body.size = 0;
    if (!append_bytes(&stream->request_body, start, (size_t)(skip_value(start) - start))) {
        return report_out_of_memory(stream);
    }
    free(stream->response_text.data);
    memset(&stream->response_text, 0, sizeof stream->response_text);
    stream->checkpoint =
        (char *)malloc(stream->request_body.size + 20); /* Preallocated, so that gs_checkpoint cannot fail. */
    return stream->checkpoint ? GS_OK : report_out_of_memory(stream);
}

/* The public functions. */

gs_stream *gs_open(const char *url, const char *fields, const gs_options *options) {
    static const gs_options defaults = {NULL, NULL, 0, 0, 0};
    gs_stream *s = (gs_stream *)calloc(1, sizeof *s);
    if (!s) return NULL;
    s->owner_pid = getpid();
    s->status = configure_transport(s, url, options ? options : &defaults);
    if (!s->status) s->status = set_fields(s, fields ? fields : "{}");
    if (!s->status) s->status = fetch_with_retries(s, 0);
    if (!s->status) s->status = parse_layout(s);
    if (!s->status) s->status = parse_checkpoint(s);
    s->is_open = !s->status;
    s->has_fatal_error = !s->is_open;
    return s;
}

/* A child that read from its parent's socket, or ended its TLS session, would corrupt both streams. */
static int is_inherited(const gs_stream *stream) { return getpid() != stream->owner_pid; }

static int reject_inherited(gs_stream *stream) {
    return set_error(stream, GS_INVALID,
                     "the stream was opened by process %ld before a fork: open a new one from its checkpoint",
                     (long)stream->owner_pid);
}

void gs_close(gs_stream *s) {
    if (!s) return;
    if (!is_inherited(s)) {
        sigpipe_guard guard;
        end_request(s);
        block_sigpipe(&guard);
        curl_easy_cleanup(s->easy);
        curl_multi_cleanup(s->multi);
        restore_sigpipe(&guard);
    }
    curl_url_cleanup(s->url);
    curl_free(s->query);
    curl_slist_free_all(s->request_headers);
    free(s->request_body.data);
    free(s->checkpoint);
    free(s->read_ahead.data);
    free(s->response_text.data);
    free(s);
}

static int read_rows(gs_stream *stream, void *out, int64_t rows, int value_size) {
    if (value_size != stream->value_size) {
        return set_error(stream, GS_INVALID, "the stream's dtype is %s: read it into %s", stream->stream_headers[DTYPE],
                         value_size == 8 ? "floats, with gs_read_float" : "doubles, with gs_read");
    }
    if (rows < 0) return set_error(stream, GS_INVALID, "rows is %" PRId64 "; it must be non-negative", rows);
    if (rows > stream->end - stream->position) {
        return set_error(stream, GS_INVALID,
                         "cannot read %" PRId64 " rows: only %" PRId64 " remain before row %" PRId64, rows,
                         stream->end - stream->position, stream->end);
    }
    if (rows && !out) {
        return set_error(stream, GS_INVALID, "out is NULL; it must point to a buffer of %" PRId64 " rows", rows);
    }
    stream->out = (char *)out;
    stream->pending_bytes = (size_t)(rows * stream->row_bytes);
    if ((int64_t)stream->pending_bytes != rows * stream->row_bytes) {
        return set_error(stream, GS_INVALID, "rows is %" PRId64 "; their size in bytes exceeds SIZE_MAX", rows);
    }
    if (stream->read_ahead.size) {
        stream->read_ahead_offset += copy_to_output(stream, stream->read_ahead.data + stream->read_ahead_offset,
                                                    stream->read_ahead.size - stream->read_ahead_offset);
    }
    if (stream->pending_bytes) {
        int code;
        clear_read_ahead(stream);
        if (is_inherited(stream)) {
            stream->has_fatal_error = 1;
            return reject_inherited(stream);
        }
        if ((code = fetch_with_retries(stream, (stream->position + rows) * stream->row_bytes))) return code;
    }
    stream->position += rows;
    return GS_OK;
}

static int seek_row(gs_stream *stream, int64_t row) {
    if (row < 0 || row > stream->end) {
        return set_error(stream, GS_INVALID, "row is %" PRId64 "; it must be from 0 to %" PRId64, row, stream->end);
    }
    if (row >= stream->position && (row - stream->position) * stream->row_bytes <=
                                       (int64_t)(stream->read_ahead.size - stream->read_ahead_offset)) {
        stream->read_ahead_offset += (size_t)((row - stream->position) * stream->row_bytes);
    } else {
        if (is_inherited(stream)) return reject_inherited(stream);
        end_request(stream);
        clear_read_ahead(stream);
        stream->is_after_seek = 1;
    }
    stream->position = row;
    return GS_OK;
}

static int is_usable(const gs_stream *stream) { return stream && !stream->has_fatal_error; }

static int is_open(const gs_stream *stream) { return stream && stream->is_open; }

int gs_status(const gs_stream *s) { return s ? s->status : (int)GS_OUT_OF_MEMORY; }

/* The fast path for one buffered value. Its size is a compile-time constant, so memcpy is inlined. */
static inline int read_one_value(gs_stream *stream, void *out, int value_size) {
    if (!out || stream->value_size != value_size || stream->row_size != 1) return 0;
    if (stream->read_ahead.size - stream->read_ahead_offset < (size_t)value_size) return 0;
    memcpy(out, stream->read_ahead.data + stream->read_ahead_offset, (size_t)value_size);
    stream->read_ahead_offset += (size_t)value_size;
    stream->position++;
    return 1;
}

static inline int read_values(gs_stream *stream, void *out, int64_t rows, int value_size) {
    if (!is_usable(stream)) return gs_status(stream);
    stream->status =
        rows == 1 && read_one_value(stream, out, value_size) ? (int)GS_OK : read_rows(stream, out, rows, value_size);
    return stream->status;
}

int gs_read(gs_stream *s, double *out, int64_t rows) { return read_values(s, out, rows, sizeof *out); }

int gs_read_float(gs_stream *s, float *out, int64_t rows) { return read_values(s, out, rows, sizeof *out); }

int gs_seek(gs_stream *s, int64_t row) {
    if (is_usable(s)) s->status = seek_row(s, row);
    return gs_status(s);
}

const char *gs_checkpoint(gs_stream *s) {
    const char *digits;
    if (!is_open(s)) return NULL;
    digits = s->request_body.data + s->position_offset;
    memcpy(s->checkpoint, s->request_body.data, s->position_offset);
    sprintf(s->checkpoint + s->position_offset, "%" PRId64 "%s", s->position, digits + strspn(digits, DIGITS));
    return s->checkpoint;
}

const char *gs_error(const gs_stream *s) {
    if (!s) return "out of memory";
    return s->status ? s->message : NULL;
}

int64_t gs_position(const gs_stream *s) { return is_open(s) ? s->position : 0; }

int64_t gs_end(const gs_stream *s) { return is_open(s) ? s->end : 0; }

int64_t gs_row_size(const gs_stream *s) { return is_open(s) ? s->row_size : 0; }

int gs_value_size(const gs_stream *s) { return is_open(s) ? s->value_size : 0; }

int gs_ndim(const gs_stream *s) { return is_open(s) ? s->ndim : 0; }

int64_t gs_shape(const gs_stream *s, int axis) { return axis >= 0 && axis < gs_ndim(s) ? s->shape[axis] : 0; }
