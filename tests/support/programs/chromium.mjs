// Controls Chromium from Node.
import { requireDependency } from "./dependencies.mjs";

const { chromium } = requireDependency("playwright-core");
const FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * 127.0.0.1"];

/** Calls `callback` with a new page, in which every host name resolves to loopback. */
export async function runWithPage(executablePath, callback) {
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  try {
    return await callback(await browser.newPage());
  } finally {
    await browser.close();
  }
}

/** Returns the result of `code`, the body of an async function that has `connect` and `args` in scope. */
export function evaluateInPage(executablePath, siteUrl, code, args) {
  return runWithPage(executablePath, async (page) => {
    await page.goto(`${siteUrl}/clients/js/`);
    return page.evaluate(`(async (args) => {
      const { connect } = await import("/clients/js/dist/gaussstream-client.js");
      ${code}
    })(${JSON.stringify(args)})`);
  });
}
