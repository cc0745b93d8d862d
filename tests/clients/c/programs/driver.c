/* Calls the C client for each command on standard input. tests/support/c_clients.py describes the commands. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gaussstream.h"

static void print_status(gs_stream *stream, int code) {
    if (code != gs_status(stream) || !code != !gs_error(stream)) abort();
    printf("%d %lld %s\n", code, (long long)gs_position(stream), code ? gs_error(stream) : "");
}

static void read_values(gs_stream *stream, long long value_count, int value_size, FILE *values_file) {
    size_t size = value_count > 0 ? (size_t)value_count * value_size : 0;
    void *data = malloc(size);
    int64_t rows = gs_row_size(stream) ? value_count / gs_row_size(stream) : 0;
    int code = value_size == 8 ? gs_read(stream, data, rows) : gs_read_float(stream, data, rows);
    rewind(values_file);
    if (!code) fwrite(data, 1, size, values_file);
    fflush(values_file);
    free(data);
    print_status(stream, code);
}

int main(int argc, char **argv) {
    static char fields[1 << 22];
    char command[16];
    long long argument;
    gs_options options = {0};
    FILE *fields_file = fopen(argv[2], "r");
    FILE *values_file = fopen(argv[3], "w");
    fields[fread(fields, 1, sizeof fields - 1, fields_file)] = '\0';
    fclose(fields_file);
    for (int i = 4; i < argc; i += 2) {
        if (!strcmp(argv[i], "token")) options.token = argv[i + 1];
        if (!strcmp(argv[i], "ca")) options.ca = argv[i + 1];
        if (!strcmp(argv[i], "allow_plaintext")) options.allow_plaintext = 1;
        if (!strcmp(argv[i], "timeout")) options.timeout = atof(argv[i + 1]);
        if (!strcmp(argv[i], "retry_for")) options.retry_for = atof(argv[i + 1]);
    }
    gs_stream *stream = gs_open(argv[1], *fields ? fields : NULL, argc > 4 ? &options : NULL);
    print_status(stream, gs_status(stream));
    while (!fflush(stdout) && scanf("%15s %lld", command, &argument) == 2) {
        if (!strcmp(command, "float64")) read_values(stream, argument, 8, values_file);
        if (!strcmp(command, "float32")) read_values(stream, argument, 4, values_file);
        if (!strcmp(command, "seek")) print_status(stream, gs_seek(stream, argument));
        if (!strcmp(command, "checkpoint"))
            printf("0 %lld %s\n", (long long)gs_position(stream), gs_checkpoint(stream));
        if (!strcmp(command, "layout")) {
            printf("0 %lld %lld %d %lld", (long long)gs_position(stream), (long long)gs_end(stream),
                   gs_value_size(stream), (long long)gs_row_size(stream));
            for (int axis = 0; axis < gs_ndim(stream); axis++) printf(" %lld", (long long)gs_shape(stream, axis));
            printf("\n");
        }
        if (!strcmp(command, "fork")) {
            if (!fork()) {
                read_values(stream, argument, 8, values_file);
                gs_close(stream);
                _exit(fflush(stdout));
            }
            wait(NULL);
        }
    }
    gs_close(stream);
    return fclose(values_file);
}
