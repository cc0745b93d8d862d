// Prints the digest of each stored case, as read from a server by the given client bundle.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

const [bundlePath, url, casesPath] = process.argv.slice(2);
const { connect } = await import(bundlePath);
for (const { checkpoint, count } of JSON.parse(readFileSync(casesPath, "utf8"))) {
  const stream = await connect(url, checkpoint);
  console.log(createHash("sha256").update(await stream.take(count)).digest("hex"));
  await stream.close();
}
