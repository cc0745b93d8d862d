/* Usage: threads URL. Threads open, read, seek and close their own streams concurrently, and each checks that the
 * client preserves its SIGPIPE state: unblocked, blocked, or blocked and pending. Prints one value for each thread. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "gaussstream.h"

enum { UNBLOCKED, BLOCKED, PENDING, STATE_COUNT };
enum { THREAD_COUNT = 2 * STATE_COUNT };

static const char *url;
static pthread_barrier_t start_barrier;
static double values[THREAD_COUNT];

static void set_sigpipe_state(int state) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(state == UNBLOCKED ? SIG_UNBLOCK : SIG_BLOCK, &signals, NULL);
    if (state == PENDING) raise(SIGPIPE);
}

static void assert_sigpipe_state(int state) {
    sigset_t signals;
    pthread_sigmask(SIG_BLOCK, NULL, &signals);
    assert(sigismember(&signals, SIGPIPE) == (state != UNBLOCKED));
    sigpending(&signals);
    assert(sigismember(&signals, SIGPIPE) == (state == PENDING));
}

static void *read_stream(void *argument) {
    double *value = argument;
    int thread_index = (int)(value - values);
    int state = thread_index % STATE_COUNT;
    set_sigpipe_state(state);
    pthread_barrier_wait(&start_barrier);

    gs_stream *stream = gs_open(url, "{\"seed\": 1, \"position\": 100}", NULL);
    assert(gs_status(stream) == GS_OK);
    assert_sigpipe_state(state);
    assert(gs_read(stream, value, 1) == GS_OK);
    assert_sigpipe_state(state);
    assert(gs_seek(stream, thread_index) == GS_OK);
    assert_sigpipe_state(state);
    assert(gs_read(stream, value, 1) == GS_OK);
    gs_close(stream);
    assert_sigpipe_state(state);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREAD_COUNT];
    assert(argc == 2);
    url = argv[1];
    pthread_barrier_init(&start_barrier, NULL, THREAD_COUNT);
    for (int i = 0; i < THREAD_COUNT; i++) pthread_create(&threads[i], NULL, read_stream, &values[i]);
    for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREAD_COUNT; i++) printf("%.17g\n", values[i]);
    return 0;
}
