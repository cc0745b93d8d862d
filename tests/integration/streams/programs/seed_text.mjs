// Asserts the seed that each text denotes. The test defines `connect`, `assert` and `args`.
const [url, validSeeds, invalidSeeds] = args;
for (const [seed, expected] of Object.entries(JSON.parse(validSeeds))) {
  const stream = await connect(url, { seed });
  assert.equal(stream.seed, BigInt(expected));
  await stream.close();
}
for (const seed of JSON.parse(invalidSeeds)) await assert.rejects(connect(url, { seed }), /seed must be/);
