// Runs traces against the JavaScript client's receive buffer. `TraceRunner` mirrors that of test_receive_buffer.py.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { ProtocolError } from "../../../../clients/js/dist/errors.js";
import { ReceiveBuffer } from "../../../../clients/js/dist/receive-buffer.js";
import { StreamRequest } from "../../../../clients/js/dist/spec.js";

class TraceRunner {
  pendingRead = null;
  indexSize = Infinity;
  handlers = {
    open: this.openStream,
    reconnect: this.resubscribe,
    read: this.startRead,
    index: this.startIndexRead,
    cancel: this.cancelRead,
    ready: this.receiveReady,
    chunk: this.receiveChunk,
    bytes: this.receiveBytes,
  };

  constructor({ window, ...fields }, firstReady) {
    this.buffer = new ReceiveBuffer(new StreamRequest(fields), window);
    this.firstReady = firstReady;
    this.ArrayType = firstReady.dtype === "float32" ? Float32Array : Float64Array;
  }

  runStep([action, ...args]) {
    try {
      const outputs = this.handlers[action].apply(this, args) ?? [];
      return [...outputs, ...this.continueRead(), ...this.flushMessages()].join("; ");
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      return `error ${error.message.replaceAll('"', "'")}`; // Python quotes strings with apostrophes.
    }
  }

  openStream() {
    const { position = 0, stop = Infinity, request } = this.buffer.subscribe();
    this.buffer.receive(this.firstReady);
    const { rowSize } = this.buffer.spec;
    const credit = request + (this.buffer.popOutgoingMessage()?.n ?? 0); // `subscribe` did not know the item size.
    return [`credit ${position * rowSize} ${Math.min(credit, (stop - position) * rowSize)}`];
  }

  resubscribe() {
    return [`subscribe ${this.formatRange(this.buffer.subscribe())}`];
  }

  // Python knows the size of an index before it sends it, so it grants no credit beyond the end.
  formatRange({ offset, request, index }) {
    return index ? `${offset} ${Math.min(request, this.indexSize - offset)} ${index}` : `${offset} ${request}`;
  }

  startRead(offset, count, index) {
    const out = new this.ArrayType(count);
    this.pendingRead = { offset, out, index, copiedCount: this.buffer.read(offset, new Uint8Array(out.buffer), index) };
  }

  startIndexRead(text, size) {
    this.indexSize = size;
    this.startRead(0, size, this.buffer.requestIndex(text));
  }

  cancelRead() {
    const { offset, out, copiedCount } = this.pendingRead;
    this.buffer.unread(offset, new Uint8Array(out.buffer, 0, copiedCount * out.BYTES_PER_ELEMENT));
    this.pendingRead = null;
  }

  receiveReady(id, offset, algorithm = this.firstReady.algorithm) {
    this.buffer.receive({ type: "ready", id, offset, algorithm, index_shape: [this.indexSize] });
  }

  receiveChunk(offset, count) {
    const values = new this.ArrayType(count).map((_, i) => offset + i);
    this.buffer.receive({ type: "chunk", offset, data: new Uint8Array(values.buffer) });
  }

  receiveBytes(offset, size) {
    this.buffer.receive({ type: "chunk", offset, data: new Uint8Array(size) });
  }

  continueRead() {
    if (!this.pendingRead) return [];
    const { offset, out, index, copiedCount } = this.pendingRead;
    if (copiedCount < out.length && this.buffer.isReadSatisfied) {
      const remainingBytes = new Uint8Array(out.buffer, copiedCount * out.BYTES_PER_ELEMENT);
      this.pendingRead.copiedCount += this.buffer.read(offset + copiedCount, remainingBytes, index);
    }
    if (this.pendingRead.copiedCount < out.length) return [];
    this.pendingRead = null;
    assert.ok(out.every((value, i) => value === offset + i));
    return [`values ${out[0]} ${out.at(-1)}`];
  }

  flushMessages() {
    const message = this.buffer.popOutgoingMessage();
    if (!message) return [];
    const { type, id, n } = message;
    return [type === "seek" ? `seek ${id} ${this.formatRange(message)}` : `${type} ${n}`];
  }
}

/** The traces arrive on standard input, because they exceed the size limit of an argument. */
export async function runTraces() {
  return (await json(process.stdin)).map(([options, firstReady, steps]) => {
    const runner = new TraceRunner(options, firstReady);
    return steps.map((step) => runner.runStep(step));
  });
}
