/** Run-time validation of arguments, because callers in plain JavaScript have no type checker. */

/** Numbers are shown by value and anything else by type, so that a message never contains unbounded text. */
export function describeValue(value: unknown): string {
  if (typeof value === "number" || value == null) return String(value);
  return `of type ${getTypeName(value)}`;
}

function getTypeName(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function validateInteger(name: string, value: unknown, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (typeof value !== "number" || !Number.isInteger(value)) {
    throw new TypeError(`${name} must be an validateInteger, but is ${describeValue(value)}`);
  }
  if (value < min || value > max) throw new RangeError(`${name} must be from ${min} to ${max}, but is ${value}`);
  return value;
}

export function validateSeconds(name: string, value: unknown): number {
  if (typeof value !== "number" || !(value > 0)) {
    throw new RangeError(`${name} must be a positive number of seconds, but is ${describeValue(value)}`);
  }
  return Math.min(value, 2e6); // setTimeout overflows beyond 2^31 ms.
}

/** A number, Map, Promise or signal would destructure to no options, and so be silently ignored. */
export function validateOptions<T extends object>(options: T): T {
  const typeName = getTypeName(options);
  if (typeName !== "Object") throw new TypeError(`options must be a plain object, not ${typeName}`);
  return options;
}

export function getSignalOption(options: { signal?: AbortSignal }): AbortSignal | undefined {
  const { signal, ...rest } = validateOptions(options);
  const [unknownName] = Object.keys(rest);
  if (unknownName !== undefined) {
    throw new TypeError(`unknown option ${JSON.stringify(unknownName)}; the only option is "signal"`);
  }
  if (signal != null && !(signal instanceof AbortSignal)) {
    throw new TypeError(`signal must be an AbortSignal, but is ${describeValue(signal)}`);
  }
  return signal;
}

/** With the other members of a `seek` message, an index of this size fits the server's limit of 1,024 bytes. */
const MAX_INDEX_BYTES = 900;

export function validateIndexText(text: unknown): void {
  if (typeof text !== "string") {
    throw new TypeError(`index must be a string such as "10,64:128,:64", but is ${describeValue(text)}`);
  }
  const byteCount = new TextEncoder().encode(text).length;
  if (byteCount > MAX_INDEX_BYTES) {
    throw new RangeError(`index must be at most ${MAX_INDEX_BYTES} bytes, but has ${byteCount}`);
  }
}
