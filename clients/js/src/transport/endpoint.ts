/** The server's URL and the token, which are validated before the first connection. */

import { describeValue } from "../arguments.js";

const STREAM_PATH = "/v1/stream";
/** `URL` has already normalised the host name. */
const LOOPBACK_PATTERN = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

function parseStreamUrl(text: string | URL): URL {
  const match = /^(ws|http)(s?:\/\/.+)/i.exec(String(text));
  let url: URL;
  try {
    url = new URL(`ws${match![2]}`);
  } catch {
    throw new RangeError("url must have the form ws://HOST:PORT or wss://HOST:PORT");
  }
  url.hash = "";
  url.pathname = url.pathname.replace(/(\/v1\/stream)?\/*$/, STREAM_PATH);
  return url;
}

export class Endpoint {
  readonly url: URL;
  readonly isEncrypted: boolean;
  /** Empty if there is none. */
  readonly token: string;

  constructor(url: string | URL, token: unknown, allowPlaintext: unknown, tokenSource = "the token") {
    if (typeof token !== "string") throw new TypeError(`token must be a string, not ${typeof token}`);
    if (typeof allowPlaintext !== "boolean") {
      throw new TypeError(`allowPlaintext must be true or false, but is ${describeValue(allowPlaintext)}`);
    }
    this.url = parseStreamUrl(url);
    this.isEncrypted = this.url.protocol === "wss:";
    this.token = token.trim();
    if (!/^[ -~]{0,512}$/.test(this.token)) {
      throw new RangeError(
        `token must be at most 512 printable ASCII characters; ${tokenSource} has ${this.token.length} characters`,
      );
    }
    if (this.isEncrypted || allowPlaintext || LOOPBACK_PATTERN.test(this.url.hostname)) return;
    const messageSuffix = `would reach ${this.url.origin} unencrypted: use wss://, or set allowPlaintext`;
    if (this.token) throw new RangeError(`${tokenSource} ${messageSuffix}`);
    if (this.url.username || this.url.password) throw new RangeError(`the credentials in the url ${messageSuffix}`);
  }
}
