// What an integrator writes against types generated from docs/openapi.json. It is compiled, and never run.
import createClient from "openapi-fetch";
import type { paths, webhooks } from "./reelq.js";

const reelq = createClient<paths>({ baseUrl: "https://reelq.example.com" });
const params = { path: { name: "catalogue" } };

export async function orderBatch(): Promise<(string | undefined)[]> {
  const tasks = [{ idempotency_key: "row-1", model: "kling", prompt: "A cat", seconds: 5 }];
  const { data } = await reelq.POST("/v1/batches/{name}/tasks", { params, body: { tasks } });
  // @ts-expect-error: each order needs its key
  await reelq.POST("/v1/batches/{name}/tasks", { params, body: { tasks: [{ model: "kling", prompt: "A cat" }] } });
  return data?.data.map((result) => result.task?.id ?? result.error?.code) ?? [];
}

export async function signUp(id: string): Promise<string | undefined> {
  const body = { plan: "pro", budget: { limit: "20", period: "month" as const } };
  const { data } = await reelq.PUT("/admin/v1/tenants/{id}", { params: { path: { id } }, body });
  return data?.budget.available;
}

export function finishedTask(event: webhooks["task"]["post"]["requestBody"]["content"]["application/json"]): string {
  return event.type === "task.ready" ? event.data.task : "";
}
