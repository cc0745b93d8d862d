// The JavaScript cases of test_faulty_server.py.
import assert from "node:assert/strict";
import { connect, ProtocolError } from "../../../support/programs/client.mjs";

/** Each case is a URL and a pattern for the message of the error that `read(url)` must throw. */
async function assertProtocolErrors(cases, read) {
  for (const [url, pattern] of cases) {
    await assert.rejects(read(url), (error) => {
      assert.ok(error instanceof ProtocolError && error.name === "ProtocolError", `${pattern}: ${error}`);
      assert.match(error.message, new RegExp(pattern));
      return true;
    });
  }
}

export function assertConnectFails(cases, fields) {
  return assertProtocolErrors(cases, (url) => connect(url, fields));
}

export function assertTakeFails(cases) {
  return assertProtocolErrors(cases, async (url) => {
    const stream = await connect(url, { seed: 1, algorithm: "gaussstream/1" });
    await stream.take(10);
  });
}

export async function assertIndexFails(cases) {
  for (const [url, pattern] of cases) {
    const stream = await connect(url, { seed: 1 });
    await assertProtocolErrors([[url, pattern]], () => stream.index("0:4"));
  }
}

export async function assertConnectTimesOut(url) {
  await assert.rejects(connect(url, { timeout: 0.3 }), /no response within timeout \(0.3 s\)/);
}

export async function readValues(url, count) {
  const stream = await connect(url, { seed: 1 });
  const values = await stream.take(count);
  await stream.close();
  return [...values];
}
