// The Node client of test_replicas.py.
import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { connect } from "../../support/programs/client.mjs";

/** The short timeout detects a stopped replica quickly, but a loaded machine can also exceed it. */
async function connectWithRetries(url, options) {
  for (;;) {
    try {
      return await connect(url, options);
    } catch (error) {
      if (!/within timeout/.test(error.message)) throw error;
    }
  }
}

/**
 * Reads until standard input closes, and returns the position and the digest of the values.
 * Each line of input is a chunk count. It reads that many chunks `activeDelay` seconds apart, and prints an empty line.
 * At other times, the chunks are `idleDelay` seconds apart.
 */
export async function readUntilInputCloses(url, options, activeDelay, idleDelay) {
  const stream = await connectWithRetries(url, options);
  const hash = createHash("sha256");
  let isInputClosed = false;
  let remainingChunkCount = 0;
  process.stdin.on("data", (line) => (remainingChunkCount = Number(line))).on("end", () => (isInputClosed = true));
  for await (const chunk of stream) {
    hash.update(chunk);
    if (--remainingChunkCount === 0) console.log();
    if (isInputClosed) break;
    await setTimeout(1000 * (remainingChunkCount > 0 ? activeDelay : idleDelay));
  }
  return [stream.position, hash.digest("hex")];
}
