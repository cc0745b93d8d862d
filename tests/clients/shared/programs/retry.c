/* Runs the tables of test_retry.py against the C client. It includes the source, because the rules are static.
 *
 * retry decide RETRY_FOR WAS_OPENED (CODE SECONDS HAS_DELIVERED)...  prints each decision's index and the backoff.
 * retry detect TIMEOUT (TIME BYTE_COUNT)...                          prints 1 for each check that detects a stall. */
#include "gaussstream.c"

static void print_decisions(double retry_for, int was_opened, char **attempts) {
    retry_policy policy = create_retry_policy(retry_for);
    for (; *attempts; attempts += 3) {
        int decision = decide_retry(&policy, atoi(attempts[0]), atof(attempts[1]), atoi(attempts[2]), was_opened);
        printf("%d %.17g\n", decision, policy.backoff);
    }
}

static void print_stalls(double timeout, char **checks) {
    stall_detector detector = create_stall_detector(timeout);
    for (; *checks; checks += 2) printf("%d\n", detect_stall(&detector, atoll(checks[1]), atof(checks[0])));
}

int main(int argc, char **argv) {
    if (argc >= 4 && !strcmp(argv[1], "decide")) {
        print_decisions(atof(argv[2]), atoi(argv[3]), argv + 4);
    } else if (argc >= 3 && !strcmp(argv[1], "detect")) {
        print_stalls(atof(argv[2]), argv + 3);
    } else {
        return 2;
    }
    return 0;
}
