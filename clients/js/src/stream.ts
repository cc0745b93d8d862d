import { validateIndexText, validateInteger, validateSeconds, getSignalOption } from "./arguments.js";
import { StreamClosed } from "./errors.js";
import type { Checkpoint, Dtype, Fields } from "./fields.js";
import { ReceiveBuffer } from "./receive-buffer.js";
import { createIterator, type StreamIterator } from "./iterator.js";
import type { IndexRequest } from "./segment.js";
import { type Spec, StreamRequest } from "./spec.js";
import type { Endpoint } from "./transport/endpoint.js";
import { ConnectionManager } from "./transport/connection-manager.js";
import type { SocketConnector } from "./transport/socket.js";

export type Values = Float64Array | Float32Array;

/** The values at an index, flat, with the last axis varying fastest. A single value has an empty shape. */
export interface Indexed {
  values: Values;
  shape: number[];
}

export interface Options extends Fields {
  /** Short for `stop: position + count`. */
  count?: number | null;
  /** Rows in each chunk of an iteration. Default: about 1 MiB. */
  chunkSize?: number;
  token?: string;
  /** Allow a token, or credentials in the url, over ws:// to a non-loopback host. Default false. */
  allowPlaintext?: boolean;
  /** Seconds without expected data, after which the connection is replaced. Default 30. */
  timeout?: number;
  /** Seconds for which a read keeps trying to reconnect. Default 120. */
  retryFor?: number;
  /** The maximum number of bytes to read ahead. Default 16 MiB. */
  window?: number;
}

/** The operations that differ between Node and browsers. */
interface Platform {
  connectSocket: SocketConnector;
  /** Allocates a result. It need not be zeroed, because every byte is written before the caller receives it. */
  allocate(byteCount: number): ArrayBufferLike;
  /** Recycles the buffer of a chunk that has been read. */
  releaseChunk?: (bytes: Uint8Array) => void;
  /** Resolves in a later macrotask, so that timers and I/O can run first. */
  yieldToEventLoop(): Promise<unknown>;
}

type ReadOptions = Omit<Options, "token" | "allowPlaintext">;

/** Reads of buffered values resolve as microtasks, which starve the event loop unless one yields this often. */
const YIELD_INTERVAL_MS = 2;
/** Values that one read copies between yields, however large `window` is. */
const MAX_COPY_COUNT = 2 ** 18;

/** Rows are returned as one flat array of `rowSize` values per row. Concurrent calls run in call order. */
export class Stream implements AsyncIterableIterator<Values> {
  readonly #spec: Spec;
  readonly #buffer: ReceiveBuffer;
  readonly #connectionManager: ConnectionManager;
  readonly #platform: Platform;
  readonly #chunkSize: number;
  #position: number;
  #isClosed = false;
  #lastOperation: Promise<unknown> = Promise.resolve();
  #yieldDeadline = 0;

  private constructor(
    buffer: ReceiveBuffer,
    connectionManager: ConnectionManager,
    platform: Platform,
    position: number,
    chunkSize: number | undefined,
  ) {
    this.#spec = buffer.spec;
    this.#buffer = buffer;
    this.#connectionManager = connectionManager;
    this.#platform = platform;
    this.#position = position;
    this.#chunkSize = chunkSize ?? Math.max(Math.floor(2 ** 20 / this.#spec.rowSize / this.#spec.itemSize), 1);
  }

  /** Use `connect`, which supplies the platform's WebSocket. */
  static async open(endpoint: Endpoint, platform: Platform, options: ReadOptions): Promise<Stream> {
    const { count, chunkSize, timeout = 30, retryFor = 120, window = 2 ** 24, ...fields } = options;
    if (chunkSize != null) validateInteger("chunkSize", chunkSize, 1);
    const request = new StreamRequest(fields, count);
    const buffer = new ReceiveBuffer(request, validateInteger("window", window, 8), platform.releaseChunk);
    const settings = { endpoint, connectSocket: platform.connectSocket, timeout: validateSeconds("timeout", timeout) };
    const connectionManager = new ConnectionManager(settings, buffer, validateSeconds("retryFor", retryFor));
    await connectionManager.open();
    return new Stream(buffer, connectionManager, platform, request.position, chunkSize);
  }

  get seed(): bigint {
    return BigInt(this.#spec.fields.seed as string);
  }

  /** The shape of one row. It is empty if a row is a single value. */
  get shape(): readonly number[] {
    return this.#spec.shape;
  }

  get dtype(): Dtype {
    return this.#spec.dtype;
  }

  get rowSize(): number {
    return this.#spec.rowSize;
  }

  /** The index of the first row that has not been returned. */
  get position(): number {
    return this.#position;
  }

  checkpoint(): Checkpoint {
    return this.#spec.createCheckpoint(this.#position);
  }

  /** The next n rows. Aborting through `signal` loses no value. */
  async take(n: number, options: { signal?: AbortSignal } = {}): Promise<Values> {
    const signal = getSignalOption(options);
    return this.#enqueueOperation(() => this.#takeRows(n, signal));
  }

  /** The values at an index such as "10,64:128,:64", whose first component selects rows. `position` is unchanged. */
  async index(text: string, options: { signal?: AbortSignal } = {}): Promise<Indexed> {
    validateIndexText(text);
    const signal = getSignalOption(options);
    return this.#enqueueOperation(() => this.#readIndex(text, signal));
  }

  /** Arrays of `size` rows (default: `chunkSize`), until `stop`. The last may be shorter. */
  chunks(size?: number): StreamIterator<Values> {
    const rowCount = validateInteger("size", size ?? this.#chunkSize, 1);
    return createIterator(() => this.#readChunk(rowCount));
  }

  /** One row at a time, until `stop`: a number, unless rows have a shape. */
  rows(): StreamIterator<number | Values> {
    return createIterator<number | Values>(async () => {
      const result = await this.#readChunk(1);
      return result.done || this.shape.length ? result : { done: false, value: result.value[0]! };
    });
  }

  seek(position: number): Promise<void> {
    return this.#enqueueOperation(() => {
      this.#position = validateInteger("position", position, 0, this.#spec.end);
    });
  }

  /** Disconnect. `position` and `checkpoint` still work. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#connectionManager.close();
  }

  next(): Promise<IteratorResult<Values, undefined>> {
    return this.#readChunk(this.#chunkSize);
  }

  /** Called by `break`, or an exception, in `for await`. */
  async return(): Promise<IteratorResult<Values, undefined>> {
    await this.close();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #enqueueOperation<T>(operation: () => T | Promise<T>): Promise<T> {
    const runOperation = () => {
      if (this.#isClosed) throw new StreamClosed("the stream is closed");
      return operation();
    };
    const result = this.#lastOperation.then(() =>
      performance.now() < this.#yieldDeadline ? runOperation() : this.#yieldToEventLoop().then(runOperation),
    );
    this.#lastOperation = result.catch(() => {});
    return result;
  }

  async #yieldToEventLoop(): Promise<void> {
    await this.#platform.yieldToEventLoop();
    this.#yieldDeadline = performance.now() + YIELD_INTERVAL_MS;
  }

  #readChunk(size: number): Promise<IteratorResult<Values, undefined>> {
    return this.#enqueueOperation(async () => {
      const { stop, end } = this.#spec;
      if (this.#position !== stop) {
        // Without a stop, reaching the maximum offset is an error, not the end of the iteration.
        return { done: false, value: await this.#takeRows(Math.min(size, end - this.#position || 1)) };
      }
      this.#connectionManager.disconnect();
      return { done: true, value: undefined };
    });
  }

  async #takeRows(n: number, signal?: AbortSignal): Promise<Values> {
    const { rowSize, end } = this.#spec;
    if (validateInteger("n", n) > end - this.#position) {
      throw new RangeError(`cannot take ${n} rows: only ${end - this.#position} remain before row ${end}`);
    }
    signal?.throwIfAborted();
    const values = await this.#readValues(this.#position * rowSize, n * rowSize, signal);
    this.#position += n;
    this.#finishRead();
    return values;
  }

  async #readIndex(text: string, signal?: AbortSignal): Promise<Indexed> {
    signal?.throwIfAborted();
    const index = this.#buffer.requestIndex(text);
    try {
      if (!index.shape) await this.#connectionManager.wait(signal);
      if (index.error) throw index.error;
      return { values: await this.#readValues(0, index.size, signal, index), shape: [...index.shape!] };
    } finally {
      this.#finishRead();
    }
  }

  #finishRead(): void {
    // An open socket would keep a finished program running.
    if (this.#position === this.#spec.stop) this.#connectionManager.disconnect();
    else this.#connectionManager.flush();
  }

  async #readValues(offset: number, count: number, signal?: AbortSignal, index?: IndexRequest): Promise<Values> {
    const { itemSize } = this.#spec;
    const memory = this.#platform.allocate(count * itemSize);
    const out = new Uint8Array(memory);
    let copiedCount = this.#buffer.read(offset, out, index, MAX_COPY_COUNT);
    try {
      while (copiedCount < count) {
        // With values still buffered, `wait` neither yields nor checks the signal.
        const isBuffered = this.#buffer.isReadSatisfied;
        await this.#connectionManager.wait(signal);
        if (isBuffered) {
          await this.#yieldToEventLoop();
          signal?.throwIfAborted();
        }
        copiedCount += this.#buffer.read(
          offset + copiedCount,
          out.subarray(copiedCount * itemSize),
          index,
          MAX_COPY_COUNT,
        );
      }
    } catch (error) {
      this.#buffer.unread(offset, out.subarray(0, copiedCount * itemSize));
      throw error;
    }
    return itemSize === 4 ? new Float32Array(memory) : new Float64Array(memory);
  }
}
