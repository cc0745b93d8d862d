// The cases of test_indexing.py.
import assert from "node:assert/strict";
import { connect, StreamClosed } from "../../../support/programs/client.mjs";

/** The stream ends at its `stop`, so the process must exit without `close`. */
export async function alternateRowsAndIndices(url, fields, indexTexts) {
  const stream = await connect(url, fields);
  const results = [];
  for (const text of indexTexts) {
    const row = await stream.take(1);
    const previousPosition = stream.position;
    const [{ values, shape }, repeatedResult] = await Promise.all([stream.index(text), stream.index(text)]);
    assert.deepEqual(repeatedResult, { values, shape });
    assert.deepEqual([stream.position, values.constructor], [previousPosition, row.constructor]);
    results.push([[...row], [...values], shape]);
  }
  return results;
}

export async function readAfterInvalidIndices(url) {
  const stream = await connect(url, { seed: 1, shape: 3, retryFor: 1e-9 });
  const values = [];
  const shortTexts = ["", "x", "0,3", "0,3", "-1", "5:", "0:4:0", "\ud800"];
  for (const text of [...shortTexts, "0".repeat(900), "é".repeat(600), "0:1000000000000000"]) {
    await assert.rejects(stream.index(text), RangeError);
    await assert.rejects(stream.index(text), RangeError);
    values.push(...(await stream.take(1)));
  }
  for (const index of [3, [0], undefined]) await assert.rejects(stream.index(index), /index must be a string/);
  await assert.rejects(stream.index("0", { timeout: 1 }), /unknown option "timeout"/);
  await assert.rejects(stream.index("0", { signal: AbortSignal.abort() }), { name: "AbortError" });
  await stream.close();
  await assert.rejects(stream.index("0"), StreamClosed);
  return values;
}

async function abortIndex(stream, text) {
  const controller = new AbortController();
  const pendingResult = stream.index(text, { signal: controller.signal });
  await null; // After one microtask the request has been sent, and no response can have arrived.
  controller.abort();
  await assert.rejects(pendingResult, { name: "AbortError" });
}

export async function readAfterAbortedIndices(url) {
  const stream = await connect(url, { seed: 1 });
  await abortIndex(stream, "x");
  const firstValues = await stream.take(2);
  await abortIndex(stream, "x");
  const { values } = await stream.index("2:4");
  await abortIndex(stream, "0:9");
  await assert.rejects(stream.index("x"), RangeError);
  await stream.close();
  return [...firstValues, ...values];
}

export async function readOpenEndedIndex(url) {
  const stream = await connect(url, { seed: 1, shape: 100, stop: 500, window: 8192 });
  await stream.take(100);
  const { values, shape } = await stream.index("100:,::2");
  await stream.close();
  return [[...values], shape];
}
