/* langevin.py in C. Kill it at any moment and run it again: the final state is bitwise identical.
 *
 * cc -O2 -ffp-contract=off -Iclients/c examples/langevin.c clients/c/gaussstream.c \
 *   -pthread -lcurl -lcrypto -lm -o langevin
 * ./langevin http://127.0.0.1:8765 state.bin
 *
 * Without -ffp-contract=off a compiler may fuse a product and a sum, which rounds once where Python rounds twice. */
#include <math.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

#include "gaussstream.h"

enum { PARTICLE_COUNT = 500, STEP_COUNT = 100000, STEPS_PER_SAVE = 2000 };
static const double DT = 1e-3;
static const double TEMPERATURE = 0.25;

static void exit_with_error(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

/* The state and the checkpoint share one file, which is replaced atomically, so they are consistent. */
static void save_state(const char *path, const double *x, const char *checkpoint) {
    char temporary_path[4096];
    snprintf(temporary_path, sizeof temporary_path, "%s.part", path);
    FILE *file = fopen(temporary_path, "wb");
    if (!file || fwrite(x, sizeof *x, PARTICLE_COUNT, file) != PARTICLE_COUNT || fputs(checkpoint, file) < 0 ||
        fclose(file) || rename(temporary_path, path)) {
        exit_with_error("cannot write STATE_FILE");
    }
}

int main(int argc, char **argv) {
    double x[PARTICLE_COUNT] = {0};
    double increment[PARTICLE_COUNT];
    char fields[1024];
    if (argc != 3) exit_with_error("usage: langevin URL STATE_FILE");

    FILE *file = fopen(argv[2], "rb");
    if (file) {
        if (fread(x, sizeof x, 1, file) != 1 || !fgets(fields, sizeof fields, file)) {
            exit_with_error("STATE_FILE is truncated; expected the positions and a checkpoint");
        }
        fclose(file);
    } else {
        snprintf(fields, sizeof fields, "{\"seed\": 7, \"shape\": %d, \"std\": %.17g, \"stop\": %d}", PARTICLE_COUNT,
                 sqrt(2 * TEMPERATURE * DT), STEP_COUNT);
    }

    gs_stream *noise = gs_open(argv[1], fields, NULL);
    if (gs_error(noise)) exit_with_error(gs_error(noise));
    printf("starting at step %lld\n", (long long)gs_position(noise));
    fflush(stdout);
    while (gs_position(noise) < STEP_COUNT) {
        if (gs_read(noise, increment, 1)) exit_with_error(gs_error(noise));
        for (int i = 0; i < PARTICLE_COUNT; i++) x[i] += (x[i] - x[i] * x[i] * x[i]) * DT + increment[i];
        if (gs_position(noise) % STEPS_PER_SAVE == 0) save_state(argv[2], x, gs_checkpoint(noise));
    }
    gs_close(noise);

    double sum_of_squares = 0;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    for (int i = 0; i < PARTICLE_COUNT; i++) sum_of_squares += x[i] * x[i];
    SHA256((const unsigned char *)x, sizeof x, digest);
    printf("mean square %.4f digest ", sum_of_squares / PARTICLE_COUNT);
    for (int i = 0; i < 8; i++) printf("%02x", digest[i]);
    printf("\n");
    return 0;
}
