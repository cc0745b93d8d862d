/** The consecutive values that follow one seek: those of the stream, or those at an index, numbered from 0. */

/** Values are stored as bytes, because they may arrive unaligned. */
interface Chunk {
  offset: number;
  bytes: Uint8Array;
}

/** Only the server parses the text. It responds with the shape or with an error. */
export class IndexRequest {
  shape: readonly number[] | undefined;
  error: Error | undefined;

  constructor(readonly text: string) {}

  /** The value count, which is unbounded until the shape is known. */
  get size(): number {
    return this.shape ? countValues(this.shape) : Infinity;
  }
}

export function countValues(shape: readonly number[]): number {
  return shape.reduce((size, dimension) => size * dimension, 1);
}

export class Segment {
  readonly chunks: Chunk[] = [];
  /** The reader waits for the values from `readStart` to `readEnd`. */
  readStart: number;
  readEnd: number;
  /** Values have arrived up to `receivedEnd`, and the server has credit up to `grantedEnd`. */
  receivedEnd: number;
  grantedEnd: number;

  constructor(
    readonly origin: number,
    readonly index?: IndexRequest,
  ) {
    this.readStart = origin;
    this.readEnd = origin;
    this.receivedEnd = origin;
    this.grantedEnd = origin;
  }
}
