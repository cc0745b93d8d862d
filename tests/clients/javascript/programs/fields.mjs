// The cases of test_fields.py.
import assert from "node:assert/strict";
import { connect } from "../../../support/programs/client.mjs";

export async function sendUnknownFields(url) {
  const matrix = [[1, 2, 3], new Float32Array([4, 5, 6])];
  const fields = { name: "raw", big: 2n ** 70n, bounds: [0.5, null], bytes: new Uint8Array([1, 2]), flag: true };
  const pendingStream = connect(url, { seed: 7, position: 4, count: 2, matrix, ...fields });
  matrix[0][0] = 99;
  const stream = await pendingStream;
  assert.deepEqual(await stream.take(2), new Float32Array([8, 9, 10, 11]));
  stream.checkpoint().matrix[0][0] = 99;
  return stream.checkpoint();
}

export async function readWithVectorAndMatrix(url) {
  const fields = { seed: "007", stream: 5n, mean: new Float32Array([-0, 1]), cov: [[1, 1], [1, 1]], std: null };
  const stream = await connect(url, { ...fields, position: 3, count: 5000 });
  assert.ok(Object.is(stream.checkpoint().mean[0], 0));
  return [[...(await stream.take(5000))], stream.checkpoint()];
}

export async function readLastRowsAndFirstRow(url, fields) {
  const stream = await connect(url, fields);
  const lastRows = await stream.take(2);
  await assert.rejects(stream.next(), RangeError);
  await stream.seek(0);
  const firstRow = await stream.take(1);
  await stream.close();
  return [...lastRows, ...firstRow];
}
