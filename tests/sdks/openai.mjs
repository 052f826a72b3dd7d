// The `openai` SDK against reelq, with nothing changed but OPENAI_BASE_URL and OPENAI_API_KEY.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import OpenAI from "openai";

const { videos } = new OpenAI();
// The SDK repeats no request whose file is a stream.
const image = new File([readFileSync(process.env.IMAGE)], "upload");
let video = await videos.create({
  model: "kling",
  prompt: "A cat",
  input_reference: image,
});
while (["queued", "in_progress"].includes(video.status)) {
  await sleep(200);
  video = await videos.retrieve(video.id);
}
assert.equal(video.status, "completed");
assert.equal((await (await videos.downloadContent(video.id)).text()).slice(4, 8), "ftyp");
const listed = [];
for await (const one of videos.list({ limit: 1 })) listed.push(one.id);
assert.deepEqual(listed, [video.id]);
assert.equal((await videos.delete(video.id)).deleted, true);
await assert.rejects(videos.retrieve(video.id), OpenAI.NotFoundError);
