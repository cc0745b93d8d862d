/** The fields that define a stream. The server validates them, so this module has only types and generic rules. */

import { describeValue } from "./arguments.js";

export type Method = "polar" | "polar-stateless" | "box-muller" | "philox" | "sobol" | "ziggurat" | "sfc64";
export type Distribution =
  "normal" | "lognormal" | "truncated-normal" | "uniform" | "exponential" | "gamma" | "poisson";
export type Dtype = "float64" | "float32";

export interface Fields {
  seed?: bigint | string | number | null;
  stream?: string | number | bigint;
  distribution?: Distribution;
  parameters?: number | ArrayLike<number | null>;
  method?: Method;
  shape?: number | readonly number[] | null;
  position?: number;
  stop?: number | null;
  mean?: number | ArrayLike<number>;
  std?: number | ArrayLike<number>;
  cov?: readonly ArrayLike<number>[] | null;
  factor?: readonly ArrayLike<number>[] | null;
  bridge?: boolean;
  select?: string;
  antithetic?: boolean;
  dtype?: Dtype;
  algorithm?: string;
}

/** JSON-safe. Pass it to `connect`, here or in Python, to resume. */
export interface Checkpoint {
  algorithm: string;
  seed: string;
  stream: string;
  method: Method;
  dtype: Dtype;
  distribution?: Distribution;
  parameters?: (number | null)[];
  mean?: number | number[];
  std?: number | number[];
  cov?: number[][];
  factor?: number[][];
  shape?: number[];
  bridge?: boolean;
  select?: string;
  antithetic?: boolean;
  position: number;
  stop?: number;
}

type FieldValue = null | boolean | number | string | (number | null)[] | number[][];
export type PlainFields = Record<string, FieldValue>;

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView));
}

function copyNumber(name: string, item: unknown): number {
  if (typeof item !== "number") {
    throw new TypeError(`${name} must contain numbers or rows of numbers, but an element is ${describeValue(item)}`);
  }
  return item + 0; // -0 becomes 0, as in Python's checkpoints.
}

function copyList(name: string, list: ArrayLike<unknown>): FieldValue {
  const items = Array.from(list);
  if (items.every(isList)) {
    const unequalRow = items.find((row) => row.length !== items[0]!.length);
    if (unequalRow) {
      throw new RangeError(
        `${name} has rows of ${items[0]!.length} and ${unequalRow.length} elements; lengths must be equal`,
      );
    }
    return items.map((row) => Array.from(row, (item) => copyNumber(name, item)));
  }
  return items.map((item) => (item === null ? null : copyNumber(name, item)));
}

function copyValue(name: string, value: unknown): FieldValue {
  if (value == null) return null;
  if (isList(value)) return copyList(name, value);
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number" || typeof value === "boolean") return value;
  if (typeof value !== "string") {
    throw new TypeError(`${name} must be a number, a string, a boolean or an array, but is ${describeValue(value)}`);
  }
  // An encoder would replace a lone surrogate, so two different names would select the same stream.
  if (/\p{Surrogate}/u.test(value)) {
    throw new RangeError(`${name} must be valid Unicode, but contains a lone surrogate`);
  }
  return value;
}

/** Returns a deep copy of the caller's fields that contains no bigint or typed array. */
export function copyFields(fields: object): PlainFields {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, copyValue(name, value)]));
}

function isMatrix(value: FieldValue): value is number[][] {
  return Array.isArray(value) && Array.isArray(value[0]);
}

function encodeValue(value: FieldValue): unknown {
  if (!isMatrix(value)) return value;
  const columnCount = value[0]!.length;
  const entries = new Float64Array(value.length * columnCount);
  value.forEach((row, i) => entries.set(row, i * columnCount));
  return [value.length, new Uint8Array(entries.buffer)];
}

/** A matrix is encoded as its row count and a msgpack bin of float64 entries. */
export function encodeFields(fields: PlainFields): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, encodeValue(value)]));
}
