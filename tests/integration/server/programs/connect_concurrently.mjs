// Opens 20 streams concurrently, and prints the first value of each. run_node defines `connect` and `args`.
const streams = await Promise.all(Array.from({ length: 20 }, () => connect(args[0], { seed: 1 })));
for (const stream of streams) {
  console.log((await stream.take(1))[0]);
  await stream.close();
}
