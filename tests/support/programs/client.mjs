// The built JavaScript client for the current platform, so that one case can run both in Node and in a page.
const entryPoint = typeof window === "undefined" ? "node.js" : "gaussstream-client.js";

const client = await import(`../../../clients/js/dist/${entryPoint}`);

export const { connect, AccessDenied, ConnectionFailed, ProtocolError, StreamClosed } = client;

/** Returns the SHA-256 digest, in hexadecimal, of all the arrays that `chunks` yields. */
export async function hashChunks(chunks) {
  const arrays = [];
  for await (const chunk of chunks) arrays.push(chunk);
  const digest = await crypto.subtle.digest("SHA-256", await new Blob(arrays).arrayBuffer());
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
