// Compiled in a project that has installed the client. The declaration avoids a dependency on Node's types.
import { type Checkpoint, connect } from "gaussstream-client";

declare const process: { argv: string[] };

const stream = await connect(process.argv[2], { seed: 1n, count: 1 });
const checkpoint: Checkpoint = stream.checkpoint();
// @ts-expect-error: position is a number.
const position: string = checkpoint.position;
console.log((await stream.take(1))[0]);
