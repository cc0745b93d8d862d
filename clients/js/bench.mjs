// node bench.mjs URL COUNT: prints the median time, in seconds, to receive COUNT normals.
import { connect } from "./dist/node.js";

const [url, count] = [process.argv[2], Number(process.argv[3])];
const durations = [];
for (let iteration = 0; iteration < 4; iteration++) {
  const startTime = performance.now();
  for await (const _ of await connect(url, { seed: 1, count, position: 12_345 }));
  durations.push((performance.now() - startTime) / 1000);
}
console.log(durations.slice(1).sort((a, b) => a - b)[1]); // The first iteration is a warm-up.
