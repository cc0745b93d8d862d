/** The base class of all failures except invalid arguments, which throw RangeError or TypeError. */
export class GaussStreamError extends Error {
  override name = "GaussStreamError";
}

/** The server is unreachable or temporarily unavailable. No value is lost, and the next read tries again. */
export class ConnectionFailed extends GaussStreamError {
  override name = "ConnectionFailed";
}

/** The token is missing or invalid, or a proxy rejected the request. */
export class AccessDenied extends GaussStreamError {
  override name = "AccessDenied";
}

/** The client or the server violated the wire protocol. The message says which. */
export class ProtocolError extends GaussStreamError {
  override name = "ProtocolError";
}

/** The stream was used after `close`. */
export class StreamClosed extends GaussStreamError {
  override name = "StreamClosed";
}
