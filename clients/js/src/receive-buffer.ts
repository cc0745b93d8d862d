/** The client's rules for offsets and credit, with no I/O. They match the Python client's, and count flat values. */

import { describeValue } from "./arguments.js";
import { ProtocolError } from "./errors.js";
import { encodeFields } from "./fields.js";
import { IndexRequest, Segment } from "./segment.js";
import { parseIndexShape, type Message, Spec, type StreamRequest } from "./spec.js";

const INITIAL_PREFETCH_COUNT = 1024;
const INITIAL_IN_FLIGHT_COUNT = 32768;
const MAX_ITEM_SIZE = 8;

export class ReceiveBuffer {
  /** Values received on the current connection. */
  receivedCount = 0;
  /** An additional limit on the values that are granted and not yet received. */
  maxInFlight = Infinity;
  private isReady = false;
  private seekId = 0;
  /** Set by the first `ready`, which also determines the first segment's offset. No read precedes it. */
  private knownSpec: Spec | undefined;
  private readSegment = new Segment(0);
  /** Differs from `readSegment` until the reader's seek has been sent. */
  private receiveSegment = this.readSegment;
  /** The segments that await their `ready` on the current connection, oldest first. */
  private pendingSegments: Segment[] = [];

  constructor(
    private readonly request: StreamRequest,
    private readonly windowBytes: number,
    /** Called with each chunk that will not be read again. */
    private readonly releaseChunk?: (bytes: Uint8Array) => void,
  ) {}

  get spec(): Spec {
    return this.knownSpec!;
  }

  // Methods for the reader.

  /** Request the values at an index. `isReadSatisfied` becomes true when the server has responded. */
  requestIndex(text: string): IndexRequest {
    const currentIndex = this.readSegment.index;
    if (currentIndex?.text === text && !currentIndex.error) return currentIndex;
    const index = new IndexRequest(text);
    this.readSegment = new Segment(0, index);
    return index;
  }

  private startSegment(offset: number, count: number, index?: IndexRequest): null {
    this.readSegment = new Segment(offset, index);
    this.readSegment.readEnd = offset + count;
    return null;
  }

  /** Request `count` values from `offset`, and return the first buffered chunk of them, which may be shorter. */
  private peekChunk(offset: number, count: number, index?: IndexRequest): Uint8Array | null {
    if (index?.error) throw index.error;
    const segment = this.readSegment;
    if (segment.index !== index) return this.startSegment(offset, count, index);
    segment.readStart = offset;
    segment.readEnd = offset + count;
    for (let chunk = segment.chunks[0]; chunk && chunk.offset <= offset; chunk = segment.chunks[0]) {
      const skippedBytes = (offset - chunk.offset) * this.spec.itemSize;
      if (skippedBytes < chunk.bytes.length) {
        return chunk.bytes.subarray(skippedBytes, skippedBytes + count * this.spec.itemSize);
      }
      segment.chunks.shift();
      this.releaseChunk?.(chunk.bytes);
    }
    return offset < segment.receivedEnd || offset > segment.grantedEnd ? this.startSegment(offset, count, index) : null;
  }

  /**
   * Copy the buffered values from `offset` into `out`, and return their count. It stops at the first chunk boundary
   * after `maxCount` values. The first chunk does not count: it may be all that an aborted read restored, and each
   * retry must read beyond it to make progress.
   */
  read(offset: number, out: Uint8Array, index?: IndexRequest, maxCount = Infinity): number {
    const { itemSize } = this.spec;
    const count = out.length / itemSize;
    let copiedCount = 0;
    while (copiedCount < count) {
      const bytes = this.peekChunk(offset + copiedCount, count - copiedCount, index);
      if (!bytes || copiedCount >= maxCount) return copiedCount;
      if (!copiedCount) maxCount += bytes.length / itemSize;
      out.set(bytes, copiedCount * itemSize);
      copiedCount += bytes.length / itemSize;
    }
    if (copiedCount) this.readSegment.readStart = offset + copiedCount;
    return copiedCount;
  }

  /** Restore the values that an aborted read consumed, so that reads which repeatedly time out still make progress. */
  unread(offset: number, bytes: Uint8Array): void {
    if (bytes.length) this.readSegment.chunks.unshift({ offset, bytes: bytes.slice() });
    this.readSegment.readEnd = this.readSegment.readStart;
  }

  /** Whether the pending read can continue. */
  get isReadSatisfied(): boolean {
    const segment = this.readSegment;
    if (segment.index?.error) return true;
    if (segment.index && !segment.index.shape) return false;
    return segment.readStart < segment.receivedEnd || segment.readEnd <= segment.readStart;
  }

  // Methods for the connection.

  /** Whether a `ready` or a granted value is outstanding. */
  get isExpectingData(): boolean {
    return !this.isReady || this.receiveSegment.grantedEnd > this.receiveSegment.receivedEnd;
  }

  /** Whether the initial credit exceeds the last offset of a stream with no `stop`, which a server rejects. */
  get hasExcessCredit(): boolean {
    return this.receiveSegment.grantedEnd > this.endOffset;
  }

  private get endOffset(): number {
    return this.receiveSegment.index?.size ?? this.spec.end * this.spec.rowSize;
  }

  private get initialCredit(): number {
    return Math.min(Math.floor(this.windowBytes / MAX_ITEM_SIZE), INITIAL_PREFETCH_COUNT);
  }

  /** Read-ahead grows with the values consumed, and the in-flight limit with the values received on this connection. */
  private grantCredit(): number {
    const segment = this.receiveSegment;
    const window = Math.floor(this.windowBytes / this.spec.itemSize);
    let prefetchCount = window;
    let inFlight = Math.min(window, this.maxInFlight);
    // An index is read completely, so it is requested in one round trip.
    if (!segment.index) {
      prefetchCount = Math.min(
        prefetchCount,
        INITIAL_PREFETCH_COUNT + 2 * Math.max(segment.readStart - segment.origin, 0),
      );
      inFlight = Math.min(inFlight, INITIAL_IN_FLIGHT_COUNT + 4 * this.receivedCount);
    }
    const creditEnd = Math.min(
      segment.readEnd + prefetchCount,
      segment.readStart + window,
      segment.receivedEnd + inFlight,
      this.endOffset,
    );
    const credit = creditEnd - segment.grantedEnd;
    if (credit <= 0 || (4 * credit < Math.min(prefetchCount, inFlight) && creditEnd < this.endOffset)) return 0;
    segment.grantedEnd = creditEnd;
    return credit;
  }

  /** Returns the members of a `subscribe` or `seek` that select the values to send, and grants their credit. */
  private requestSegment(): Message {
    const segment = this.receiveSegment;
    this.pendingSegments.push(segment);
    return {
      offset: segment.receivedEnd,
      request: this.grantCredit(),
      ...(segment.index ? { index: segment.index.text } : {}),
    };
  }

  /** Returns the first message of a connection, which resumes after the last value received. */
  subscribe(): Message {
    if (!this.knownSpec) return { type: "subscribe", ...this.request.encode(), request: this.initialCredit };
    const segment = this.readSegment;
    this.receiveSegment = segment;
    segment.grantedEnd = segment.receivedEnd;
    this.seekId = 0;
    this.receivedCount = 0;
    this.isReady = false;
    this.pendingSegments = [];
    const { fields, stop } = this.spec;
    const message: Message = { type: "subscribe", ...encodeFields(fields), ...this.requestSegment() };
    if (stop !== undefined) message.stop = stop;
    return message;
  }

  popOutgoingMessage(): Message | null {
    if (this.readSegment !== this.receiveSegment) {
      this.receiveSegment = this.readSegment;
      this.seekId += 1;
      this.isReady = false;
      return { type: "seek", id: this.seekId, ...this.requestSegment() };
    }
    const credit = this.grantCredit();
    return credit ? { type: "request", n: credit } : null;
  }

  /** Store the server's error in the index request that caused it, if any, and return whether there was one. */
  rejectIndex(error: Error): boolean {
    const index = this.pendingSegments[0]?.index;
    if (index) index.error = error;
    return index !== undefined;
  }

  receive(message: Message): void {
    const { type, offset, id } = message;
    if ((type !== "ready" && type !== "chunk") || !Number.isInteger(offset)) {
      throw new ProtocolError(
        `the server sent an unknown message type or an invalid offset: offset is ${describeValue(offset)}`,
      );
    }
    if (type === "ready") this.pendingSegments.shift();
    if (this.seekId && !this.isReady && id !== this.seekId) return; // The message precedes the latest seek.
    if (this.isReady !== (type === "chunk")) {
      throw new ProtocolError(`the server sent a ${type} message out of order, at offset ${offset}`);
    }
    if (type === "ready") this.handleReady(message);
    const { receivedEnd } = this.receiveSegment;
    if (offset !== receivedEnd) {
      throw new ProtocolError(`the server sent offset ${offset} where ${receivedEnd} was expected`);
    }
    if (type === "chunk") this.appendChunk(message.data);
    this.isReady = true;
  }

  private handleReady(message: Message): void {
    const { algorithm } = (this.knownSpec ?? this.request).fields;
    if (algorithm != null && message.algorithm !== algorithm) {
      const actual = JSON.stringify(String(message.algorithm).slice(0, 40));
      throw new ProtocolError(`the server does not run ${algorithm}: its algorithm is ${actual}`);
    }
    const { index, grantedEnd } = this.receiveSegment;
    if (index) {
      index.shape = parseIndexShape(message, index.shape);
      this.receiveSegment.grantedEnd = Math.min(grantedEnd, index.size);
    }
    if (this.knownSpec) return;
    this.knownSpec = new Spec(this.request, message);
    const segment = new Segment(this.request.position * this.spec.rowSize);
    segment.grantedEnd += this.initialCredit;
    if (this.spec.stop !== undefined) segment.grantedEnd = Math.min(segment.grantedEnd, this.endOffset);
    this.readSegment = segment;
    this.receiveSegment = segment;
  }

  private appendChunk(bytes: unknown): void {
    const segment = this.receiveSegment;
    const { itemSize, dtype } = this.spec;
    if (!(bytes instanceof Uint8Array) || !bytes.length || bytes.length % itemSize) {
      throw new ProtocolError(`the server sent a chunk whose data is not a non-empty array of ${dtype} values`);
    }
    const count = bytes.length / itemSize;
    const credit = segment.grantedEnd - segment.receivedEnd;
    if (count > credit) {
      throw new ProtocolError(`the server sent more than was requested: ${count} values for credit of ${credit}`);
    }
    segment.chunks.push({ offset: segment.receivedEnd, bytes });
    segment.receivedEnd += count;
    this.receivedCount += count;
  }
}
