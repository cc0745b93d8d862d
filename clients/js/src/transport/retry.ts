/** The rules for retrying a connection and for detecting a stall. They perform no I/O and read no clock. */

import { ConnectionFailed } from "../errors.js";

export const CHECKS_PER_TIMEOUT = 4;
const INITIAL_BACKOFF = 0.05;
const MAX_BACKOFF = 5;

/** An established connection closed, or the server is shutting down. */
export class ConnectionDropped extends ConnectionFailed {}

/** The result of a connection attempt. */
export interface AttemptOutcome {
  error: Error;
  seconds: number;
  /** Whether any values arrived. */
  hasDelivered: boolean;
}

/** After `FAIL`, or `RETRIES_EXHAUSTED` when `retryFor` has elapsed, a later call tries again. */
export type RetryDecision = "RETRY" | "FAIL" | "RETRIES_EXHAUSTED" | "FAIL_PERMANENTLY";

export class RetryPolicy {
  /** The maximum delay before the next attempt, in seconds. */
  backoff = 0;
  private failureSeconds = 0;

  constructor(readonly retryFor: number) {}

  decideAction({ error, seconds, hasDelivered }: AttemptOutcome, wasOpened: boolean): RetryDecision {
    if (!(error instanceof ConnectionFailed)) return "FAIL_PERMANENTLY";
    // The URL is probably wrong, so a retry would fail too.
    if (!wasOpened && !(error instanceof ConnectionDropped)) return "FAIL";
    if (hasDelivered) this.reset();
    else this.failureSeconds += seconds;
    if (this.failureSeconds > this.retryFor) {
      this.reset();
      return "RETRIES_EXHAUSTED";
    }
    this.backoff = Math.min(Math.max(2 * this.backoff, INITIAL_BACKOFF), MAX_BACKOFF);
    return "RETRY";
  }

  private reset(): void {
    this.backoff = 0;
    this.failureSeconds = 0;
  }
}

/** Counts checks instead of seconds, so that a consumer that blocks the event loop is not mistaken for a stall. */
export class StallDetector {
  private byteCount = 0;
  private idleCheckCount = 0;

  /** Returns whether data was expected for a full timeout and none arrived. `byteCount` is the total received. */
  detectStall(byteCount: number, isExpectingData: boolean): boolean {
    if (byteCount > this.byteCount || !isExpectingData) this.idleCheckCount = 0;
    else this.idleCheckCount += 1;
    this.byteCount = Math.max(this.byteCount, byteCount);
    // One extra check is needed, because the wait may have started just before the first check.
    return this.idleCheckCount > CHECKS_PER_TIMEOUT;
  }
}
