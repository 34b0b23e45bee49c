import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { server } from "../src/server.js";

test("a duration is converted, and anything else is refused", async (t) => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const base = `http://127.0.0.1:${server.address().port}`;

  assert.equal(await (await fetch(`${base}/90min`)).text(), "5400000\n");
  assert.equal((await fetch(`${base}/soon`)).status, 400);
});
