// The JavaScript reader of the cross-language test in test_client.py.
import { connect } from "../../../support/programs/client.mjs";

/** Returns the bytes of the rows in hexadecimal, and the checkpoint after them. */
export async function readRows(url, fields, rowCount) {
  const stream = await connect(url, fields);
  const values = await stream.take(rowCount);
  await stream.close();
  return [Buffer.from(values.buffer).toString("hex"), stream.checkpoint()];
}
