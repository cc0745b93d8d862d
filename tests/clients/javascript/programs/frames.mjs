// The cases of test_frames.py.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { FrameBufferPool, FrameReceiver } from "../../../../clients/js/dist/transport/frames.js";
import { connect } from "../../../support/programs/client.mjs";
import { requireDependency } from "../../../support/programs/dependencies.mjs";

const { encode } = requireDependency("@msgpack/msgpack");
const { Receiver, Sender, WebSocketServer } = requireDependency("ws");
const [CONTINUATION, BINARY, PING] = [0, 2, 9];

function encodeFrame(data, options) {
  return Buffer.concat(Sender.frame(data, { fin: true, opcode: BINARY, ...options }));
}

/** Returns what `ws` reports when `input` arrives in reads of `getReadSize()` bytes, and how many bytes it received. */
function receiveFrames(input, getReadSize) {
  const wsReceiver = new Receiver({ maxPayload: 2 ** 20 });
  const bufferPool = new FrameBufferPool();
  const payloads = [];
  let forwardedBytes = 0;
  const frames = new FrameReceiver(bufferPool, (data) => {
    forwardedBytes += data.length;
    wsReceiver.write(data);
  });
  wsReceiver.on("error", () => {});
  wsReceiver.on("ping", (data) => payloads.push(Buffer.from(data)));
  wsReceiver.on("message", (data) => {
    const payload = frames.restorePayload(data);
    payloads.push(Buffer.from(payload));
    bufferPool.release(payload);
  });
  frames.startParsing();
  for (let offset = 0; offset < input.length; ) {
    const byteCount = input.copy(frames.getReadBuffer(), 0, offset, offset + getReadSize());
    frames.commitRead(byteCount);
    offset += byteCount;
  }
  return { payloads, forwardedBytes, errorCode: wsReceiver.errored?.code };
}

export function splitReadsRandomly() {
  let state = 1;
  const drawUniform = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const chooseItem = (items) => items[Math.floor(drawUniform() * items.length)];
  for (let trial = 0; trial < 60; trial++) {
    const expected = [];
    const frames = [];
    for (let i = 0; i < 12; i++) {
      const data = randomBytes(chooseItem([0, 1, 125, 126, 65535, 65536, 65537, 200_000, 200_001, 2 ** 20]));
      const ping = randomBytes(chooseItem([0, 125]));
      if (drawUniform() < 0.2) {
        const halfSize = data.length >> 1;
        frames.push(encodeFrame(data.subarray(0, halfSize), { fin: false }), encodeFrame(ping, { opcode: PING }));
        frames.push(encodeFrame(data.subarray(halfSize), { opcode: CONTINUATION }));
        expected.push(ping, data);
      } else {
        frames.push(encodeFrame(data));
        expected.push(data);
      }
    }
    const maxReadSize = chooseItem([2000, 70_000, 2 ** 21]);
    const getReadSize = () => 1 + Math.floor(drawUniform() * chooseItem([3, 12, maxReadSize]));
    assert.deepEqual(receiveFrames(Buffer.concat(frames), getReadSize).payloads, expected);
  }
}

export function splitHeadersAtEveryOffset() {
  const messages = [randomBytes(70_000), randomBytes(70_000), randomBytes(300), randomBytes(70_000)];
  const input = Buffer.concat(messages.map((data) => encodeFrame(data)));
  for (let readSize = 1; readSize < 24; readSize++) {
    const { payloads, forwardedBytes } = receiveFrames(input, () => readSize);
    assert.deepEqual(payloads, messages);
    assert.equal(forwardedBytes, 3 * 2 + 304);
  }
}

/** Returns the message count and the error code for each invalid input. */
export function receiveInvalidFrames() {
  const payload = randomBytes(70_000);
  const inputs = {
    oversized: encodeFrame(randomBytes(2 ** 20 + 1)),
    masked: encodeFrame(payload, { mask: true }),
    compressed: encodeFrame(payload, { rsv1: true }),
    interleaved: Buffer.concat([encodeFrame(randomBytes(1), { fin: false }), encodeFrame(payload)]),
  };
  const results = {};
  for (const [name, input] of Object.entries(inputs)) {
    const { payloads, errorCode } = receiveFrames(input, () => 5000);
    results[name] = [payloads.length, errorCode];
  }
  return results;
}

export async function transferResultsAfterLaterReads(url, ca) {
  const stream = await connect(url, { seed: 1, window: 2 ** 22, ca });
  const results = [];
  for (let iteration = 0; iteration < 8; iteration++) {
    for (const rowCount of [0, 1, 100, 131_072, 300_001]) results.push(await stream.take(rowCount));
  }
  await stream.close();
  const hash = createHash("sha256");
  for (const values of results) {
    assert.equal(values.buffer.byteLength, values.byteLength);
    hash.update(structuredClone(values, { transfer: [values.buffer] }));
    assert.equal(values.length, 0);
  }
  return hash.digest("hex");
}

export async function sendPartialFrameWithHandshake() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  // The payload of this ping resembles the header of a large frame.
  const ping = encodeFrame(Buffer.from([0x82, 127, 0, 0, 0, 0, 0, 8, 0, 0]), { opcode: PING });
  server.on("headers", (_, request) => request.socket.cork());
  server.on("connection", async (socket, request) => {
    request.socket.write(ping.subarray(0, 2));
    request.socket.uncork();
    await once(socket, "message");
    request.socket.write(ping.subarray(2));
    socket.send(encode({ type: "error", code: "invalid", message: "sentinel" }));
  });
  await once(server, "listening");
  await assert.rejects(connect(`ws://127.0.0.1:${server.address().port}`, { timeout: 10 }), /sentinel/);
  server.close();
}
