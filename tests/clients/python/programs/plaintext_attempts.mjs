// Connects with each combination of secrets, and records the outcomes in `results`. The test defines `connect` and `args`.
const [url, token] = args;
const results = [];
const closeStream = (stream) => stream.close().then(() => "opened");
for (const [address, options] of [
  [url, { token }],
  [url.replace("server", "127.0.0.1"), { token }],
  [url.replace("//", "//user:password@"), { token: "" }],
  [url, { token, allowPlaintext: true }],
  [url, { token: "" }],
  [url, {}],
]) {
  results.push(await connect(address, options).then(closeStream, String));
}
