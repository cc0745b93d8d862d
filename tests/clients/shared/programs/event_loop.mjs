// The cases of test_event_loop.py that run only in Node.
import assert from "node:assert/strict";
import { setImmediate, setTimeout } from "node:timers/promises";
import { connect } from "../../../support/programs/client.mjs";

export async function abortLargeReadRepeatedly(url) {
  const count = 2 ** 21;
  const stream = await connect(url, { seed: 1, window: 2 ** 26 });
  await stream.take(count);
  await setTimeout(300); // Read-ahead fills the buffer. If it is slower, the reads wait for the server instead.
  let values;
  let abortCount = 0;
  while (!values) {
    await stream.seek(stream.position); // Performs any pending yield before the read.
    const controller = new AbortController();
    setImmediate().then(() => controller.abort());
    values = await stream.take(count, { signal: controller.signal }).catch((error) => {
      assert.equal(error.name, "AbortError");
      abortCount++;
      return setTimeout(2);
    });
  }
  await stream.close();
  return [abortCount, [...values.filter((_, i) => i % 1001 === 0)]];
}

export async function finishIterators(url) {
  const stream = await connect(url, { seed: 1 });
  for (const iterator of [stream.rows(), stream.chunks(1)]) {
    for await (const _ of iterator) break;
    for await (const _ of iterator) break;
    assert.deepEqual(await iterator.return(7), { done: true, value: 7 });
    assert.deepEqual(await iterator.next(), { done: true, value: undefined });
    for await (const _ of iterator) assert.fail("a finished iterator yielded a value");
  }
  const [nextValue] = await stream.take(1);
  await stream.close();
  return nextValue;
}
