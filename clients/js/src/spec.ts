/** A stream as the caller requests it, and as the server's first `ready` describes it. */

import { describeValue, validateInteger } from "./arguments.js";
import { ProtocolError } from "./errors.js";
import { type Checkpoint, copyFields, type Dtype, type Fields, type PlainFields, encodeFields } from "./fields.js";
import { countValues } from "./segment.js";

export type Message = Record<string, unknown>;

/** The members of `subscribe` that the client sets. A field with such a name would overwrite them. */
const RESERVED_KEYS = ["type", "offset", "request", "index"];

function formatSeed(seed: unknown): string {
  if (seed == null) {
    return String(crypto.getRandomValues(new BigUint64Array(2)).reduce((high, low) => (high << 64n) | low));
  }
  if (typeof seed !== "string" && typeof seed !== "bigint" && !Number.isSafeInteger(seed)) {
    throw new TypeError(
      `seed must be a string, a bigint or a safe integer, but is ${describeValue(seed)}; ` +
        "a Number above 2^53 - 1 has lost digits",
    );
  }
  return normalizeInteger(String(seed));
}

/** Returns the server's canonical digits for text such as "007" or "1e+05". The server rejects any other text. */
function normalizeInteger(text: string): string {
  const match = /^(?=\.?\d)(\d*)\.?(\d*)(?:e([-+ ]?\d+))?$/i.exec(text.length < 64 ? text : "");
  if (!match) return text;
  const [, integerPart = "", fraction = "", exponent = "0"] = match;
  const digits = BigInt(integerPart + fraction);
  const power = Number(exponent) - fraction.length;
  if (!digits) return "0";
  if (Math.abs(power) > 64) return text;
  const scale = 10n ** BigInt(Math.abs(power));
  if (power >= 0) return String(digits * scale);
  return digits % scale ? text : String(digits / scale);
}

export class StreamRequest {
  /** All fields except `position` and `stop`. */
  readonly fields: PlainFields;
  readonly position: number;
  readonly stop: number | undefined;

  constructor({ seed, position, stop, ...rest }: Fields, count?: number | null) {
    const reservedName = RESERVED_KEYS.find((name) => name in rest);
    if (reservedName) throw new TypeError(`unknown field "${reservedName}": the protocol reserves that name`);
    this.fields = copyFields({ seed: formatSeed(seed), ...rest });
    const end = stop == null ? Number.MAX_SAFE_INTEGER : validateInteger("stop", stop);
    this.position = validateInteger("position", position ?? 0, 0, end);
    this.stop =
      count == null ? (stop ?? undefined) : this.position + validateInteger("count", count, 0, end - this.position);
  }

  /** Returns the fields of the first `subscribe`, which counts in rows because the row size is not yet known. */
  encode(): Message {
    const message = encodeFields(this.fields);
    if (this.position) message.position = this.position;
    if (this.stop !== undefined) message.stop = this.stop;
    return message;
  }
}

function assertReadyMember(name: string, isValid: boolean): asserts isValid {
  if (!isValid) throw new ProtocolError(`the server is outdated or faulty: its ready message has no valid ${name}`);
}

function isIntegerAtLeast(value: unknown, min: number): value is number {
  return Number.isSafeInteger(value) && (value as number) >= min;
}

/** Returns the shape of the values at an index. After a reconnection it must equal `knownShape`. */
export function parseIndexShape(
  { index_shape: shape }: Message,
  knownShape: readonly number[] | undefined,
): readonly number[] {
  assertReadyMember("index_shape", Array.isArray(shape) && shape.every((dimension) => isIntegerAtLeast(dimension, 0)));
  assertReadyMember("index_shape", Number.isSafeInteger(countValues(shape)));
  assertReadyMember("index_shape", !knownShape || knownShape.join() === shape.join());
  return shape;
}

/** Returns a checkpoint's fields: those from the server, and the caller's vectors and matrices, which it omits. */
function mergeFields(request: StreamRequest, { fields, omitted, algorithm }: Message): PlainFields {
  const serverFields = fields as PlainFields | null | undefined;
  assertReadyMember("algorithm", typeof algorithm === "string");
  assertReadyMember("fields", serverFields?.seed === request.fields.seed && serverFields?.algorithm === algorithm);
  assertReadyMember("omitted", Array.isArray(omitted) && omitted.every((name) => Array.isArray(request.fields[name])));
  return { ...serverFields, ...Object.fromEntries(omitted.map((name) => [name, request.fields[name]])) };
}

export class Spec {
  readonly fields: PlainFields;
  readonly shape: readonly number[];
  readonly dtype: Dtype;
  readonly rowSize: number;
  readonly itemSize: number;
  /** `end` is `stop`, or the row at which offsets reach their maximum. */
  readonly end: number;
  readonly stop: number | undefined;

  constructor(request: StreamRequest, ready: Message) {
    const { shape, dtype, end } = ready;
    assertReadyMember("shape", Array.isArray(shape) && shape.every((dimension) => isIntegerAtLeast(dimension, 1)));
    this.shape = Object.freeze(shape);
    this.rowSize = countValues(shape);
    assertReadyMember("shape", isIntegerAtLeast(this.rowSize, 1));
    assertReadyMember("dtype", dtype === "float64" || dtype === "float32");
    this.dtype = dtype;
    this.itemSize = dtype === "float32" ? 4 : 8;
    assertReadyMember("end", isIntegerAtLeast(end, request.position) && isIntegerAtLeast(end * this.rowSize, 0));
    assertReadyMember("end", request.stop === undefined || end === request.stop);
    this.end = end;
    this.stop = request.stop;
    this.fields = mergeFields(request, ready);
  }

  createCheckpoint(position: number): Checkpoint {
    const range = this.stop === undefined ? { position } : { position, stop: this.stop };
    return { ...structuredClone(this.fields), ...range } as Checkpoint;
  }
}
