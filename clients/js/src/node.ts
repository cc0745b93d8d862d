import type { ClientRequest } from "node:http";
import type { Socket as TcpSocket } from "node:net";
import { setImmediate } from "node:timers/promises";
import WebSocket from "ws"; // Node 20 has no built-in WebSocket.
import { validateOptions } from "./arguments.js";
import { AccessDenied, ConnectionFailed, ProtocolError } from "./errors.js";
import { type Options, Stream } from "./stream.js";
import { Endpoint } from "./transport/endpoint.js";
import { FrameBufferPool, FrameReceiver, MAX_MESSAGE_BYTES } from "./transport/frames.js";
import type { SocketConnector } from "./transport/socket.js";

export * from "./api.js";

export interface NodeOptions extends Options {
  /** A private CA's certificate, as PEM text. */
  ca?: string;
}

const CONTROL_HEADER_BYTES = 2;

function createStatusError(status: number): Error {
  if (status >= 300 && status < 400) {
    return new ConnectionFailed(`the response was a redirect (HTTP ${status}), which is never followed`);
  }
  const ErrorClass = [401, 403, 407].includes(status) ? AccessDenied : ConnectionFailed;
  return new ErrorClass(`the response was HTTP ${status}, not a WebSocket upgrade (HTTP 101)`);
}

function createConnector(ca: string | undefined, bufferPool: FrameBufferPool): SocketConnector {
  return (url, handlers) => {
    let tcpSocket: TcpSocket | undefined;
    const frames = new FrameReceiver(bufferPool, (data) => tcpSocket!.push(data));
    const options = {
      ca,
      followRedirects: false,
      perMessageDeflate: false,
      maxPayload: MAX_MESSAGE_BYTES,
      // `ws` passes this option to `net` or `tls`.
      onread: { buffer: () => frames.getReadBuffer(), callback: (byteCount: number) => frames.commitRead(byteCount) },
      finishRequest: (request: ClientRequest) => request.once("socket", (socket) => (tcpSocket = socket)).end(),
    };
    const socket = new WebSocket(url, options);
    let controlBytes = 0; // A stalled server might still send pings, so they do not count as progress.
    const countControlBytes = (data: Buffer) => (controlBytes += CONTROL_HEADER_BYTES + data.length);
    socket.on("ping", countControlBytes);
    socket.on("pong", countControlBytes);
    socket.on("open", () => {
      // If frames arrived with the handshake, only `ws` knows where the next one begins.
      if (!tcpSocket!.readableLength) frames.startParsing();
      handlers.onOpen();
    });
    socket.on("message", (data, isBinary) =>
      handlers.onMessage(isBinary ? frames.restorePayload(data as Buffer) : null),
    );
    socket.on("close", handlers.onClose);
    socket.on("unexpected-response", (_, { statusCode = 0 }) => handlers.onError(createStatusError(statusCode)));
    socket.on("error", ({ code, message }: NodeJS.ErrnoException) => {
      const ErrorClass = code?.startsWith("WS_ERR") ? ProtocolError : ConnectionFailed;
      handlers.onError(new ErrorClass(message || code));
    });
    return {
      send: (data) => socket.send(data),
      getReceivedBytes: () => (tcpSocket?.bytesRead ?? 0) - controlBytes,
      close() {
        socket.close();
        setTimeout(() => socket.terminate(), 500).unref(); // An unresponsive server would delay exit by 30 s.
      },
    };
  };
}

/** Subscribe to a stream. The token defaults to GAUSSSTREAM_TOKEN. */
export async function connect(url: string | URL, options: NodeOptions = {}): Promise<Stream> {
  const { ca, token, allowPlaintext = false, ...rest } = validateOptions(options);
  const tokenSource = token == null ? "the token in GAUSSSTREAM_TOKEN" : "the token";
  const endpoint = new Endpoint(url, token ?? process.env.GAUSSSTREAM_TOKEN ?? "", allowPlaintext, tokenSource);
  if (ca != null) {
    if (!endpoint.isEncrypted) throw new RangeError(`ca requires a wss:// url, but url is ${endpoint.url.origin}`);
    // Node silently ignores a `ca` that contains no certificate.
    if (!String(ca).includes("CERTIFICATE-----")) throw new TypeError("ca must be the text of a PEM file, not a path");
  }
  const bufferPool = new FrameBufferPool();
  const platform = {
    connectSocket: createConnector(ca, bufferPool),
    allocate: (byteCount: number) => Buffer.allocUnsafeSlow(byteCount).buffer, // Never part of a shared pool.
    releaseChunk: (bytes: Uint8Array) => bufferPool.release(bytes),
    yieldToEventLoop: () => setImmediate(),
  };
  return Stream.open(endpoint, platform, rest);
}
