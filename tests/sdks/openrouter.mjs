// OpenRouter's SDK against the sandbox. It checks every reply against the maker's schemas.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { OpenRouter } from "@openrouter/sdk";

const client = (apiKey) => new OpenRouter({ apiKey, serverURL: `${process.env.SANDBOX_URL}/api/v1` }).videoGeneration;
const videos = client(process.env.SANDBOX_KEY);
const order = (prompt) => videos.generate({ videoGenerationRequest: { model: "google/veo-3.1-fast", prompt } });

async function render(prompt) {
  let job = await order(prompt);
  while (["pending", "in_progress"].includes(job.status)) {
    await sleep(100);
    job = await videos.getGeneration({ jobId: job.id });
  }
  return job;
}

const [done, failed] = await Promise.all([render("cat"), render("dog [fail]")]);
assert.deepEqual([done.status, done.usage.cost, failed.status], ["completed", 0.2, "failed"]);
const video = await new Response(await videos.getVideoContent({ jobId: done.id })).text();
assert.equal(video.slice(4, 8), "ftyp");
assert.equal((await fetch(done.unsignedUrls[0])).status, 401);
assert.deepEqual((await videos.listVideosModels()).data[0].supportedDurations, [4, 6, 8]);
await assert.rejects(order("[reject]"), { name: "BadRequestResponseError" });
await assert.rejects(client("wrong").getGeneration({ jobId: done.id }), { name: "UnauthorizedResponseError" });
