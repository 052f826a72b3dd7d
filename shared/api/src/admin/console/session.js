// The operator's key, and calls to the operator routes.

/** @typedef {Record<string, any>} Json */

const READ_TIMEOUT_MS = 6000;
/** Longer than any request may take on AWS. */
const WRITE_TIMEOUT_MS = 35_000;

/** @type {{ me: Json | null, policy: Json }} Who is signed in, and the current policy. */
export const session = { me: null, policy: {} };

/** @param {string} right */
export const may = (right) => session.me?.rights.includes(right) ?? false;

export class ApiError extends Error {
  /** @param {string} message @param {number} [status] Given only if reelq itself refused, so that nothing has changed. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {Json} [query] Empty values are left out. @returns {Promise<Json>} */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return call("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

/** Every row of a list that is known to be short. @param {string} path @param {Json} [query] @returns {Promise<Json[]>} */
export async function getAll(path, query = {}) {
  const page = await get(path, { limit: 100, ...query });
  return page.next ? [...page.data, ...(await getAll(path, { ...query, after: page.next }))] : page.data;
}

/**
 * The reply has `repeated` set if what was asked for had been done already.
 * @param {string} method @param {string} path @param {Json} [body] @returns {Promise<Json>}
 */
export async function call(method, path, body) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("key")}` };
  const signal = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS);
  const reply = await fetch(`v1/${path}`, { method, headers, signal, body: JSON.stringify(body) }).catch(() => null);
  if (!reply) throw new ApiError("reelq does not answer.");
  const json = reply.status === 204 ? {} : await reply.json().catch(() => null);
  if (reply.ok && json) return { ...json, repeated: reply.headers.has("reelq-repeated") };
  if (!json?.code) throw new ApiError(`reelq does not answer; something in front of it gave status ${reply.status}.`);
  throw new ApiError(json.detail, reply.status < 500 ? reply.status : undefined);
}
