// Runs the tables of test_retry.py against the JavaScript client.
import assert from "node:assert/strict";
import * as errors from "../../../../clients/js/dist/errors.js";
import { CreditLimit } from "../../../../clients/js/dist/transport/credit-limit.js";
import { ConnectionDropped, RetryPolicy, StallDetector } from "../../../../clients/js/dist/transport/retry.js";

const ERROR_CLASSES = { ...errors, ConnectionDropped };

export function decideRetries(retryFor, wasOpened, attempts) {
  const policy = new RetryPolicy(retryFor);
  return attempts.map(([errorName, seconds, hasDelivered]) => {
    const decision = policy.decideAction({ error: new ERROR_CLASSES[errorName](), seconds, hasDelivered }, wasOpened);
    return [decision, policy.backoff];
  });
}

export function detectStalls(checks) {
  const detector = new StallDetector();
  return checks.map(([byteCount, isExpectingData]) => detector.detectStall(byteCount, isExpectingData));
}

export function checkCreditLimit() {
  const period = 7.5;
  const limit = new CreditLimit(period);
  for (const valuesPerSecond of [2500, 1e8, 1000]) {
    const messageDurations = [];
    for (let i = 0; i < 300; i++) {
      const valueCount = Math.min(limit.maxInFlight, 2 ** 17);
      messageDurations.push(valueCount / valuesPerSecond);
      limit.recordMessage(valueCount, messageDurations.at(-1));
    }
    if (valuesPerSecond === 1e8) assert.ok(limit.maxInFlight > 2 ** 21);
    else assert.ok(Math.abs(messageDurations.at(-1) - period) < 0.1);
    if (valuesPerSecond === 2500) assert.ok(Math.max(...messageDurations) <= period);
  }
}
