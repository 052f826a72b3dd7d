// What an integrator writes against the packed browser client. It is compiled, and loaded once.
import { describe, Reelq, ReelqError, type Task } from "reelq";

const reelq = new Reelq({ url: "https://reelq.example.com", token: async () => null });

export async function makeVideo(video: HTMLVideoElement, show: (words: string) => void): Promise<string> {
  try {
    const task: Task = await reelq.order({ model: "kling", prompt: "A cat", options: { seed: 7 } });
    const ended = await reelq.watch(task, (now) => show(describe(now)));
    reelq.play(video, ended.id);
    // @ts-expect-error: an order needs its model
    await reelq.quote({ prompt: "A cat" });
    return ended.cost.charged;
  } catch (error) {
    return error instanceof ReelqError ? error.code : "";
  }
}
