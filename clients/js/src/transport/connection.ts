/** One connection attempt, from the backoff delay until the connection ends. */

import { decode, encode } from "@msgpack/msgpack";
import { AccessDenied, ConnectionFailed, ProtocolError } from "../errors.js";
import type { ReceiveBuffer } from "../receive-buffer.js";
import type { Message } from "../spec.js";
import { CreditLimit } from "./credit-limit.js";
import type { Endpoint } from "./endpoint.js";
import { CHECKS_PER_TIMEOUT, ConnectionDropped, type AttemptOutcome, StallDetector } from "./retry.js";
import type { SocketConnector, Socket } from "./socket.js";

const MESSAGE_TOO_BIG = 1009;

export interface ConnectionSettings {
  endpoint: Endpoint;
  connectSocket: SocketConnector;
  /** In seconds. */
  timeout: number;
}

export interface ConnectionListener {
  onMessage(): void;
  /** `outcome` is null if the server rejected an index, which does not count as a connection failure. */
  onEnd(outcome: AttemptOutcome | null): void;
}

function getTime(): number {
  return performance.now() / 1000;
}

function decodeMessage(data: unknown): Message {
  try {
    const message = data instanceof Uint8Array || data instanceof ArrayBuffer ? decode(data) : null;
    if (message && Object.getPrototypeOf(message) === Object.prototype) return message as Message;
  } catch {
    // The error is thrown below.
  }
  throw new ProtocolError("the server sent a message that is not a msgpack map");
}

function createServerError({ code, message, retry }: Message): Error {
  if (typeof code !== "string" || typeof message !== "string") {
    return new ProtocolError("the server sent a malformed error: its code and message must be strings");
  }
  const text = message.slice(0, 500).replace(/\p{Cc}/gu, "?");
  if (retry === true) return code === "shutdown" ? new ConnectionDropped(text) : new ConnectionFailed(text);
  if (code === "invalid") return new RangeError(text);
  if (code === "unauthorized" || code === "forbidden") return new AccessDenied(text);
  return new ProtocolError(`the server rejected a message: ${text}`);
}

export class Connection {
  private readonly startTime = getTime();
  private readonly connectTimer: ReturnType<typeof setTimeout>;
  private stallTimer: ReturnType<typeof setInterval> | undefined;
  private socket: Socket | undefined;
  private creditLimit: CreditLimit | undefined;
  private isSubscribed = false;
  private isClosed = false;
  private messageCount = 0;
  private lastMessageTime = 0;

  constructor(
    private readonly settings: ConnectionSettings,
    private readonly buffer: ReceiveBuffer,
    private readonly delay: number,
    private readonly listener: ConnectionListener,
  ) {
    buffer.receivedCount = 0;
    this.connectTimer = setTimeout(() => this.handleEvent(() => this.connect()), 1000 * delay);
  }

  /** Send the receive buffer's pending message, if any. */
  flush(): void {
    const message = this.isSubscribed && this.buffer.popOutgoingMessage();
    if (message) this.socket!.send(encode(message));
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.connectTimer);
    clearInterval(this.stallTimer);
    this.socket?.close();
  }

  /** Ignores events that arrive after `close`, and ends the connection if a handler throws. */
  private handleEvent(handler: () => void): void {
    try {
      if (!this.isClosed) handler();
    } catch (error) {
      this.finishAttempt(error as Error);
    }
  }

  private connect(): void {
    const { endpoint, connectSocket, timeout } = this.settings;
    const socket = connectSocket(endpoint.url, {
      onOpen: () => this.handleEvent(() => this.sendSubscribe()),
      onMessage: (data) => this.handleEvent(() => this.handleMessage(decodeMessage(data))),
      onError: (error) => this.handleEvent(() => this.finishAttempt(error)),
      onClose: (code) => this.handleEvent(() => this.finishAttempt(this.createCloseError(code))),
    });
    this.socket = socket;
    const checkInterval = timeout / CHECKS_PER_TIMEOUT;
    if (!socket.getReceivedBytes) this.creditLimit = new CreditLimit(checkInterval);
    const detector = new StallDetector();
    this.stallTimer = setInterval(() => {
      const progress = socket.getReceivedBytes?.() ?? this.messageCount;
      const isExpectingData = !this.isSubscribed || this.buffer.isExpectingData;
      if (detector.detectStall(progress, isExpectingData)) {
        this.finishAttempt(new ConnectionFailed(`no response within timeout (${timeout} s)`));
      }
    }, 1000 * checkInterval);
  }

  private sendSubscribe(): void {
    const { token } = this.settings.endpoint;
    this.lastMessageTime = getTime();
    this.updateCreditLimit(0);
    this.socket!.send(encode({ ...this.buffer.subscribe(), ...(token ? { token } : {}) }));
    this.isSubscribed = true;
  }

  private handleMessage(message: Message): void {
    if (message.type === "error") return this.handleServerError(createServerError(message));
    const previousCount = this.buffer.receivedCount;
    this.buffer.receive(message);
    // The next connection limits its credit to the end offset, which is now known.
    if (this.buffer.hasExcessCredit) throw new ConnectionDropped("the initial credit exceeded the end of the stream");
    this.messageCount += 1;
    this.updateCreditLimit(this.buffer.receivedCount - previousCount);
    this.flush();
    this.listener.onMessage();
  }

  private handleServerError(error: Error): void {
    if (!(error instanceof RangeError) || !this.buffer.rejectIndex(error)) throw error;
    this.close();
    this.listener.onEnd(null);
  }

  private updateCreditLimit(valueCount: number): void {
    if (!this.creditLimit) return;
    const time = getTime();
    this.creditLimit.recordMessage(valueCount, time - this.lastMessageTime);
    this.lastMessageTime = time;
    this.buffer.maxInFlight = this.creditLimit.maxInFlight;
  }

  private createCloseError(code: number): Error {
    if (code === MESSAGE_TOO_BIG) {
      // A retry would send the same message again.
      return new ProtocolError("the server, or a proxy, rejected the subscription as too large (close code 1009)");
    }
    return this.isSubscribed ? new ConnectionDropped("the connection dropped") : new ConnectionFailed("cannot connect");
  }

  private finishAttempt(error: Error): void {
    this.close();
    // The duration is capped, so that a consumer that blocks the event loop does not exhaust `retryFor`.
    const seconds = Math.min(getTime() - this.startTime, this.delay + this.settings.timeout);
    this.listener.onEnd({ error, seconds, hasDelivered: this.buffer.receivedCount > 0 });
  }
}
