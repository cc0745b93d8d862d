/** The interface that a connection requires from a platform's WebSocket. */

/** `onError` may be called more than once. */
export interface SocketEventHandlers {
  onOpen(): void;
  onMessage(data: unknown): void;
  onError(error: Error): void;
  onClose(code: number): void;
}

export interface Socket {
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
  /** Returns the total bytes received, including incomplete messages. A browser does not expose it. */
  getReceivedBytes?(): number;
}

export type SocketConnector = (url: URL, handlers: SocketEventHandlers) => Socket;
