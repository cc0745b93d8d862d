/** The exports that both entry points share. Each adds its own `connect`. */

export * from "./errors.js";
export type { Checkpoint, Distribution, Dtype, Fields, Method } from "./fields.js";
export type { StreamIterator } from "./iterator.js";
export type { Indexed, Options, Stream, Values } from "./stream.js";
