// Cases that import nothing from Node, so that they also run in a page.
import { connect, hashChunks } from "../../../support/programs/client.mjs";

export async function hashStreams(url, streams) {
  const digests = [];
  for (const { spec, count } of streams) digests.push(await hashChunks(await connect(url, { ...spec, count })));
  return digests;
}

/** The results for test_browser.py, in one case because starting Chromium is slow. */
export async function collectPageResults(url, streams) {
  const stream = await connect(url, { seed: 1, shape: [256, 256] });
  const { values, shape } = await stream.index("1,64:192,:64");
  await stream.close();
  return {
    digests: await hashStreams(url, streams),
    index: [[...values], shape],
    caError: await connect(url, { ca: "x" }).catch(String),
  };
}
