// A case of test_event_loop.py that imports nothing from Node, so that it also runs in a page.
import { connect } from "../../../support/programs/client.mjs";

/** Returns, for each read method, the number of reads that complete before an expired timer runs, and the values. */
export async function countReadsBeforeTimer(url) {
  const stream = await connect(url, { seed: 1, chunkSize: 2 });
  const values = [...(await stream.take(1))];
  const rows = stream.rows();
  const chunks = stream.chunks(2);
  const readFunctions = [
    async () => values.push(...(await stream.take(2))),
    async () => values.push((await rows.next()).value),
    async () => values.push(...(await chunks.next()).value),
    async () => values.push(...(await stream.next()).value),
  ];
  const readCounts = [];
  for (const readValues of readFunctions) {
    let hasFired = false;
    let readCount = 0;
    setTimeout(() => (hasFired = true));
    for (; !hasFired && readCount < 50; readCount++) {
      for (const deadline = performance.now() + 5; performance.now() < deadline; );
      await readValues();
    }
    readCounts.push(readCount);
  }
  await stream.close();
  return [readCounts, values];
}
