/** Supplies a receive buffer from one connection at a time, and reconnects when that connection drops. */

import { ConnectionFailed, StreamClosed } from "../errors.js";
import type { ReceiveBuffer } from "../receive-buffer.js";
import { Connection, type ConnectionSettings } from "./connection.js";
import { type AttemptOutcome, RetryPolicy } from "./retry.js";

/** Reconnects only while a reader waits, so a busy or idle consumer uses none of `retryFor`. */
export class ConnectionManager {
  // Private at run time too, so that logging a stream never shows the token.
  readonly #settings: ConnectionSettings;
  readonly #buffer: ReceiveBuffer;
  readonly #retryPolicy: RetryPolicy;
  #connection: Connection | null = null;
  #outcome: AttemptOutcome | null = null;
  #fatalError: Error | null = null;
  #wasOpened = false;
  #wakeWaiter = () => {};

  constructor(settings: ConnectionSettings, buffer: ReceiveBuffer, retryFor: number) {
    this.#settings = settings;
    this.#buffer = buffer;
    this.#retryPolicy = new RetryPolicy(retryFor);
  }

  open(): Promise<void> {
    return this.#waitUntil(() => this.#wasOpened);
  }

  /** Resolves when the pending read can continue. */
  wait(signal?: AbortSignal): Promise<void> {
    this.flush();
    return this.#waitUntil(() => this.#buffer.isReadSatisfied, signal);
  }

  /** Send the receive buffer's pending message, if any. */
  flush(): void {
    this.#connection?.flush();
  }

  /** Close the connection. A later `wait` connects again. */
  disconnect(): void {
    this.#connection?.close();
    this.#connection = null;
  }

  close(): void {
    this.#fatalError = new StreamClosed("the stream is closed");
    this.#outcome = null;
    this.disconnect();
    this.#wakeWaiter();
  }

  async #waitUntil(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    const handleAbort = () => this.#wakeWaiter();
    signal?.addEventListener("abort", handleAbort);
    try {
      while (!condition()) {
        signal?.throwIfAborted();
        if (this.#outcome) this.#handleOutcome(this.#outcome);
        if (this.#fatalError) throw this.#fatalError;
        this.#connection ??= this.#connect();
        await new Promise<void>((resolve) => (this.#wakeWaiter = resolve));
      }
    } finally {
      signal?.removeEventListener("abort", handleAbort);
    }
  }

  #handleOutcome(outcome: AttemptOutcome): void {
    this.#outcome = null;
    const text = `${this.#settings.endpoint.url.origin}: ${outcome.error.message}`;
    switch (this.#retryPolicy.decideAction(outcome, this.#wasOpened)) {
      case "FAIL":
        throw new ConnectionFailed(text);
      case "RETRIES_EXHAUSTED":
        throw new ConnectionFailed(`${text} (gave up after ${this.#retryPolicy.retryFor} s)`);
      case "FAIL_PERMANENTLY":
        this.#fatalError = outcome.error;
    }
  }

  #connect(): Connection {
    const delay = (0.5 + Math.random() / 2) * this.#retryPolicy.backoff;
    return new Connection(this.#settings, this.#buffer, delay, {
      onMessage: () => {
        this.#wasOpened = true;
        if (this.#buffer.isReadSatisfied) this.#wakeWaiter();
      },
      onEnd: (outcome) => {
        this.#connection = null;
        this.#outcome = outcome;
        this.#wakeWaiter();
      },
    });
  }
}
