export class HttpError extends Error {
  /**
   * @param {number} status 0 if the server was not reached.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @type {((path: string, query: Query) => any) | undefined} */
let standIn;

/**
 * Has `get` call a function in place of the server, as in a shared file.
 * @param {NonNullable<typeof standIn>} answer
 */
export function answerWith(answer) {
  standIn = answer;
}

/**
 * A URL relative to the page, which may sit under a path prefix.
 * @param {string} path
 * @param {Query} query Empty values are left out.
 */
export function urlOf(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value !== null && value !== undefined) url.searchParams.set(name, String(value));
  }
  return url;
}

/**
 * Returns the API's answer, or throws an `HttpError` whose message can be shown as it is.
 * @template Body
 * @param {string} path Such as "api/status".
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Body>}
 */
export async function get(path, query, signal) {
  if (standIn) return standIn(path, query ?? {});
  return request(urlOf(path, query), { signal });
}

/**
 * Asks the server to act. It returns and throws as `get` does.
 * @template Body
 * @param {string} path
 * @returns {Promise<Body>}
 */
export async function post(path) {
  return request(urlOf(path), { method: "POST" });
}

/**
 * @param {URL} url
 * @param {RequestInit} options
 */
async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw options.signal?.aborted
      ? error
      : new HttpError(0, "runfall cannot be reached. Is it still running?");
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => null);
  throw new HttpError(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
}

/**
 * Returns the text to show for anything that was thrown.
 * @param {unknown} error
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
