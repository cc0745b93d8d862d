// Prints the digest of two rows of a stream with a large matrix. run_node defines `connect` and `args`.
import { createHash } from "node:crypto";

const [url, field, rowCount, columnCount] = args;
const buildRow = (_, i) => Array(Number(columnCount)).fill(0).map((_, j) => Math.min(i, j) + 1);
const matrix = Array(Number(rowCount)).fill(0).map(buildRow);
const stream = await connect(url, { seed: 1, timeout: 100, [field]: matrix });
console.log(createHash("sha256").update(await stream.take(2)).digest("hex"));
await stream.close();
