/* Emulates the libcurl versions that the client must guard against. Link with --wrap for each __wrap_ name.
 *
 * - MOCK_CA_DIRECTORY is the built-in CA directory, which a CURLOPT_CAPATH of NULL restores, as from 8.21.
 * - With MOCK_SIGPIPE set, every call that can write to a socket raises SIGPIPE, as TLS writes can before 7.87.
 * - With MOCK_CHECK_INIT set, curl_global_init must precede any handle, as threads need before 7.84.
 * - libcurl must not change the SIGPIPE handler, which all threads share.
 *
 * A violation aborts the program with a message on standard error. */
#define _GNU_SOURCE
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

CURLcode __real_curl_global_init(long flags);
CURL *__real_curl_easy_init(void);
CURLcode __real_curl_easy_setopt(CURL *easy, CURLoption option, ...);
CURLcode __real_curl_easy_pause(CURL *easy, int action);
void __real_curl_easy_cleanup(CURL *easy);
CURLMcode __real_curl_multi_perform(CURLM *multi, int *running_count);
CURLMcode __real_curl_multi_remove_handle(CURLM *multi, CURL *easy);
CURLMcode __real_curl_multi_cleanup(CURLM *multi);

static int init_call_count;
static int is_initialized;

static void assert_true(int condition, const char *message) {
    if (condition) return;
    fprintf(stderr, "%s\n", message);
    abort();
}

static void raise_sigpipe(void) {
    if (getenv("MOCK_SIGPIPE")) raise(SIGPIPE);
}

/* Interposes on calls from the shared libcurl, which --wrap does not reach. */
int sigaction(int number, const struct sigaction *action, struct sigaction *old_action) {
    int (*real_sigaction)(int, const struct sigaction *, struct sigaction *);
    assert_true(number != SIGPIPE || !action, "the SIGPIPE handler was changed");
    *(void **)&real_sigaction = dlsym(RTLD_NEXT, "sigaction");
    return real_sigaction(number, action, old_action);
}

CURLcode __wrap_curl_global_init(long flags) {
    assert_true(__atomic_add_fetch(&init_call_count, 1, __ATOMIC_SEQ_CST) == 1, "curl_global_init was called twice");
    usleep(20000); /* Widens the race window for threads that do not wait. */
    CURLcode result = __real_curl_global_init(flags);
    __atomic_store_n(&is_initialized, 1, __ATOMIC_SEQ_CST);
    return result;
}

CURL *__wrap_curl_easy_init(void) {
    if (getenv("MOCK_CHECK_INIT")) {
        assert_true(__atomic_load_n(&is_initialized, __ATOMIC_SEQ_CST), "curl_easy_init preceded curl_global_init");
    }
    CURL *easy = __real_curl_easy_init();
    __real_curl_easy_setopt(easy, CURLOPT_CAPATH, getenv("MOCK_CA_DIRECTORY"));
    return easy;
}

CURLcode __wrap_curl_easy_setopt(CURL *easy, CURLoption option, ...) {
    CURLcode result;
    va_list arguments;
    va_start(arguments, option);
    if (option < CURLOPTTYPE_OBJECTPOINT) {
        result = __real_curl_easy_setopt(easy, option, va_arg(arguments, long));
    } else if (option / CURLOPTTYPE_OFF_T == 1) {
        result = __real_curl_easy_setopt(easy, option, va_arg(arguments, curl_off_t));
    } else {
        void *value = va_arg(arguments, void *);
        if (option == CURLOPT_CAPATH && !value) value = getenv("MOCK_CA_DIRECTORY");
        result = __real_curl_easy_setopt(easy, option, value);
    }
    va_end(arguments);
    return result;
}

CURLcode __wrap_curl_easy_pause(CURL *easy, int action) {
    raise_sigpipe();
    return __real_curl_easy_pause(easy, action);
}

void __wrap_curl_easy_cleanup(CURL *easy) {
    raise_sigpipe();
    __real_curl_easy_cleanup(easy);
}

CURLMcode __wrap_curl_multi_perform(CURLM *multi, int *running_count) {
    raise_sigpipe();
    return __real_curl_multi_perform(multi, running_count);
}

CURLMcode __wrap_curl_multi_remove_handle(CURLM *multi, CURL *easy) {
    raise_sigpipe();
    return __real_curl_multi_remove_handle(multi, easy);
}

CURLMcode __wrap_curl_multi_cleanup(CURLM *multi) {
    raise_sigpipe();
    return __real_curl_multi_cleanup(multi);
}
