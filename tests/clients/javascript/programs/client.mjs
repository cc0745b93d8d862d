// The cases of test_client.py.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, hashChunks, StreamClosed } from "../../../support/programs/client.mjs";

export async function readFiveRows(url, fields) {
  const stream = await connect(url, fields);
  const values = await stream.take(5);
  await stream.close();
  return [[...values], stream.checkpoint()];
}

export async function hashTakesAndSeeks(url, window, steps) {
  const stream = await connect(url, { seed: 1n, shape: 3, dtype: "float32", window });
  async function* readSteps() {
    for (const [position, firstCount, secondCount] of steps) {
      if (position % 2) await stream.seek(position);
      yield* await Promise.all([stream.take(firstCount), stream.take(secondCount)]);
    }
    await stream.close();
  }
  return hashChunks(readSteps());
}

// The error must name the first key of each entry.
const INVALID_FIELDS = [
  { seed: -1 }, { seed: 2n ** 128n }, { std: -1 }, { mean: NaN }, { method: "x" },
  { count: 0.5 }, { cov: [[1, 2], [2, 1]] }, { shape: 0 }, { chunk_size: 1 }, { index: "0:5" },
  { stream: "\ud800" }, { stream: 2 ** 53 }, { offset: 3 }, { request: 1 }, { type: "seek" },
  { id: 1 }, { typo: undefined }, { mean: {} }, { mean: [1, null] }, { mean: [[1]] },
  { mean: ["1"] }, { cov: [[1, 0], [1]] }, { cov: [1] }, { cov: [[null]] }, { dtype: "int8" },
  { shape: new DataView(new ArrayBuffer(8)) }, { antithetic: 1 }, { position: -1 },
  { stop: 2 ** 52, shape: 3 }, { mean: new Float64Array(70000) },
  { cov: Array(2049).fill(new Float64Array(2049)) },
];

export async function checkFieldsAndUrls(url, unreachableUrl) {
  for (const seed of [42, 42n, "42"]) {
    const stream = await connect(url, { seed, count: 1 });
    assert.equal((await stream.take(1))[0].toFixed(10), "1.0069538980");
  }
  await assert.rejects(connect(url, { seed: 2 ** 53 }), { name: "TypeError", message: /is 9007\d+;.*lost digits/ });
  for (const fields of INVALID_FIELDS) {
    const message = new RegExp(Object.keys(fields)[0]);
    await assert.rejects(connect(url, fields), { name: /^(Range|Type)Error$/, message });
  }
  await assert.rejects(connect(url, { stream: "x".repeat(2000) }), RangeError);
  await assert.rejects(connect(unreachableUrl), { name: "ConnectionFailed", message: /ECONNREFUSED/ });
  await assert.rejects(connect(`${url}/x`), { name: "ConnectionFailed", message: /404/ });
  await assert.rejects(connect("localhost:1"), RangeError);
}

export async function checkOptions(url, ca) {
  const message = `ca requires a wss:// url, but url is ${url}`;
  await assert.rejects(connect(url, { ca }), { name: "RangeError", message });
  for (const invalidCa of ["ca.pem", "", false]) {
    await assert.rejects(connect(url.replace("ws", "wss"), { ca: invalidCa }), /ca must be the text of a PEM file/);
  }
  for (const options of [42, "", null, new Map([["seed", 1]]), Promise.resolve({ seed: 1 })]) {
    await assert.rejects(connect(url, options), /options must be a plain object/);
  }
  await assert.rejects(connect(url, { allowPlaintext: "false" }), /allowPlaintext must be true or false/);
  await assert.rejects(connect(url, { seed: "1", position: 5, incomplete: true }), /checkpoint is incomplete/);
  const stream = await connect(url);
  await assert.rejects(stream.take(1, { timeout: 5 }), /unknown option "timeout"/);
  await assert.rejects(stream.take(1, AbortSignal.abort()), /plain object, not AbortSignal/);
  await assert.rejects(stream.take(1, 3), /plain object, not Number/);
  await assert.rejects(stream.take(1, { signal: new AbortController() }), /signal must be an AbortSignal/);
  assert.equal(stream.position, 0);
  await stream.close();
}

export async function iterateBreakAndAbort(url) {
  const chunkSizes = [];
  for await (const chunk of await connect(url, { shape: 2, count: 10, chunkSize: 4 })) chunkSizes.push(chunk.length);
  assert.deepEqual(chunkSizes, [8, 8, 4]);

  const stream = await connect(url, { seed: 1, chunkSize: 3 });
  await assert.rejects(stream.take(1e8, { signal: AbortSignal.timeout(2) }), { name: "TimeoutError" });
  const values = [];
  for await (const chunk of stream) {
    values.push(...chunk);
    break;
  }
  await assert.rejects(stream.take(1), StreamClosed);
  assert.equal(stream.position, 3);
  return values;
}

export async function iterateRowsAndChunks(url) {
  const stream = await connect(url, { seed: 1, shape: [2, 3], dtype: "float32", position: 4, count: 9 });
  assert.deepEqual([stream.shape, stream.dtype, stream.rowSize, stream.seed], [[2, 3], "float32", 6, 1n]);
  assert.throws(() => stream.chunks(0), RangeError);
  const arrays = [];
  for await (const row of stream.rows()) if (arrays.push([...row]) === 2) break;
  for await (const chunk of stream.chunks(3)) arrays.push([...chunk]);
  const scalars = [];
  for await (const value of (await connect(url, { seed: 1, count: 3 })).rows()) scalars.push(value);
  return [arrays, scalars];
}

/** Prints an empty line after the first read, and continues when standard input closes. */
export async function hashAfterPause(url) {
  const stream = await connect(url, { seed: 1, count: 3e6, window: 2 ** 16 });
  await stream.take(100_001);
  console.log();
  await once(process.stdin.resume(), "end");
  return hashChunks(stream);
}
