// fal's SDK against the sandbox. It builds a job's URLs by itself, as reelq's adapter does.

import assert from "node:assert/strict";
import { createFalClient } from "@fal-ai/client";

// The SDK has no base URL, so each request is sent to the sandbox in place of its own host.
const fal = createFalClient({
  credentials: process.env.SANDBOX_KEY,
  fetch: (url, init) => fetch(process.env.SANDBOX_URL + new URL(url).pathname + new URL(url).search, init),
});
const model = "fal-ai/kling-video/v2.1/master/text-to-video";
const render = (prompt) => fal.subscribe(model, { input: { prompt }, pollInterval: 100 });

const video = await (await fetch((await render("cat")).data.video.url)).text();
assert.equal(video.slice(4, 8), "ftyp");
await assert.rejects(render("dog [fail]"), { name: "ValidationError", status: 422 });
const { request_id: requestId } = await fal.queue.submit(model, { input: { prompt: "bird [slow]" } });
await fal.queue.cancel(model, { requestId });
assert.equal((await fal.queue.status(model, { requestId })).error_type, "client_cancelled");
