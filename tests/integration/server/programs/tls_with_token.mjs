// Prints the first value and the stream's internals. run_node defines `gs`, `connect`, `assert` and `args`.
import { inspect } from "node:util";

const [url, ca] = [args[0], args[1].slice(1)];
await assert.rejects(connect(url), { name: "ConnectionFailed", message: /certificate/ });
await assert.rejects(connect(url, { ca, token: "wrong" }), gs.AccessDenied);
const stream = await connect(url, { ca, seed: 1, count: 1 });
console.log((await stream.take(1))[0], inspect(stream, { depth: 9, showHidden: true }));
