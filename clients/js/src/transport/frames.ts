/**
 * Receives large WebSocket messages directly into reusable buffers. It is used only in Node.
 *
 * `ws` allocates a buffer for every 64 KiB and concatenates them into another, which dominates a client's CPU time. A
 * `FrameReceiver` sits between the socket and `ws`. It forwards everything except large binary frames, and replaces
 * each of those with an empty frame, so messages keep their order and `ws` still checks the protocol.
 */

export const MAX_MESSAGE_BYTES = 2 ** 20;

const FINAL_BINARY_FRAME = 0x82;
const MASK_BIT = 0x80;
const EMPTY_BINARY_FRAME = [FINAL_BINARY_FRAME, 0];
const MAX_HEADER_BYTES = 10;
const MIN_LARGE_FRAME_BYTES = 2 ** 16;
const SCRATCH_BYTES = 2 ** 16;
/** Sizes are rounded up to this, so that frames of similar sizes can share buffers. */
const SIZE_GRANULARITY = 2 ** 14;
const MAX_FREE_BUFFERS = 16;

/** New memory causes page faults and garbage collection, so each stream reuses a few buffers for its frames. */
export class FrameBufferPool {
  private readonly acquiredBuffers = new WeakSet<ArrayBufferLike>();
  private readonly freeBuffers: ArrayBufferLike[] = [];

  acquire(size: number): Buffer {
    const capacity = Math.ceil(size / SIZE_GRANULARITY) * SIZE_GRANULARITY;
    const freeBuffer = this.freeBuffers.pop();
    const memory = freeBuffer?.byteLength === capacity ? freeBuffer : Buffer.allocUnsafeSlow(capacity).buffer;
    this.acquiredBuffers.add(memory);
    return Buffer.from(memory, 0, size);
  }

  /** Return the buffer that contains `bytes` to the pool. A buffer that the pool did not allocate is ignored. */
  release(bytes: Uint8Array): void {
    if (this.acquiredBuffers.delete(bytes.buffer) && this.freeBuffers.length < MAX_FREE_BUFFERS) {
      this.freeBuffers.push(bytes.buffer);
    }
  }
}

/** Returns the sizes of the frame at the start of `data`, or null if its header is incomplete. */
function parseFrameSizes(data: Buffer): { header: number; payload: number } | null {
  if (data.length < 2) return null;
  const lengthCode = data[1]! & 0x7f;
  if (lengthCode < 126) return { header: 2, payload: lengthCode };
  if (lengthCode === 126) return data.length < 4 ? null : { header: 4, payload: data.readUInt16BE(2) };
  return data.length < MAX_HEADER_BYTES ? null : { header: MAX_HEADER_BYTES, payload: Number(data.readBigUInt64BE(2)) };
}

export class FrameReceiver {
  private readonly scratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);
  private readonly divertedPayloads: Buffer[] = [];
  /** The start of a header that the last read truncated. */
  private partialHeader: Buffer = Buffer.alloc(0);
  /** Bytes to forward before the next header. */
  private bytesToForward = Infinity;
  /** A large frame's payload, with extra capacity for the next header, which saves a read. */
  private frame: Buffer | null = null;
  private filledBytes = 0;

  constructor(
    private readonly bufferPool: FrameBufferPool,
    private readonly forward: (data: Buffer) => void,
  ) {}

  /** Declare that the next byte begins a frame. Until this call, all bytes are forwarded. */
  startParsing(): void {
    this.bytesToForward = 0;
  }

  /** Returns the destination of the next socket read. */
  getReadBuffer(): Buffer {
    return this.frame ? this.frame.subarray(this.filledBytes) : this.scratch;
  }

  /** Process the `byteCount` bytes that a socket read stored in `getReadBuffer()`. */
  commitRead(byteCount: number): void {
    const { frame } = this;
    if (!frame) return this.scanFrames(this.scratch.subarray(0, byteCount));
    this.filledBytes += byteCount;
    const size = frame.length - MAX_HEADER_BYTES;
    if (this.filledBytes < size) return;
    this.frame = null;
    this.divertedPayloads.push(frame.subarray(0, size));
    this.forward(Buffer.from(EMPTY_BINARY_FRAME));
    this.scanFrames(frame.subarray(size, this.filledBytes));
  }

  /** Returns the original payload of a binary message from `ws`. */
  restorePayload(data: Buffer): Buffer {
    return data.length ? data : (this.divertedPayloads.shift() ?? data);
  }

  private scanFrames(input: Buffer): void {
    const data = Buffer.concat([this.partialHeader, input]); // Always a copy, because `ws` retains its input.
    let offset = this.bytesToForward;
    this.partialHeader = Buffer.alloc(0);
    while (offset < data.length) {
      const rest = data.subarray(offset);
      const sizes = parseFrameSizes(rest);
      if (!sizes) {
        this.partialHeader = rest;
        break;
      }
      const isLarge = sizes.payload >= MIN_LARGE_FRAME_BYTES && sizes.payload <= MAX_MESSAGE_BYTES;
      const isUnmaskedBinary = rest[0] === FINAL_BINARY_FRAME && !(rest[1]! & MASK_BIT);
      if (isLarge && isUnmaskedBinary && rest.length < sizes.header + sizes.payload) {
        this.frame = this.bufferPool.acquire(sizes.payload + MAX_HEADER_BYTES);
        this.filledBytes = rest.copy(this.frame, 0, sizes.header);
        break;
      }
      offset += sizes.header + sizes.payload;
    }
    this.bytesToForward = Math.max(offset - data.length, 0);
    const forwardedBytes = data.subarray(0, offset);
    if (forwardedBytes.length) this.forward(forwardedBytes);
  }
}
