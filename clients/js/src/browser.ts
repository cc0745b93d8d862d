import { validateOptions } from "./arguments.js";
import { ConnectionFailed } from "./errors.js";
import { type Options, Stream } from "./stream.js";
import { Endpoint } from "./transport/endpoint.js";
import type { SocketConnector } from "./transport/socket.js";

export * from "./api.js";

// A browser does not expose the cause of a failed handshake.
const HANDSHAKE_FAILURE_MESSAGE = "cannot connect: check the url, the certificate and the server's --allow-origin";

const connectSocket: SocketConnector = (url, handlers) => {
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  // Some runtimes emit no close event after a failed handshake.
  socket.onerror = () => handlers.onError(new ConnectionFailed(HANDSHAKE_FAILURE_MESSAGE));
  socket.onopen = () => {
    socket.onerror = null;
    handlers.onOpen();
  };
  socket.onmessage = (event) => handlers.onMessage(event.data);
  socket.onclose = (event) => handlers.onClose(event.code);
  return socket;
};

/** Not `setTimeout`, which browsers delay by 4 ms when it is nested, and by a second or more in a hidden tab. */
function yieldToEventLoop(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

/** Subscribe to a stream. */
export async function connect(url: string | URL, options: Options = {}): Promise<Stream> {
  const { token, allowPlaintext = false, ...rest } = validateOptions(options);
  if ("ca" in rest) throw new TypeError("ca is supported only in Node: a browser uses its own trust store");
  const platform = { connectSocket, allocate: (byteCount: number) => new ArrayBuffer(byteCount), yieldToEventLoop };
  return Stream.open(new Endpoint(url, token ?? "", allowPlaintext), platform, rest);
}
