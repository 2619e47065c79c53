// Calls to the server. A refusal becomes an ApiError that carries the server's own message.

export class ApiError extends Error {
  constructor(message, status = 0, body = {}) {
    super(message);
    Object.assign(this, { status, body });
  }
}

/** A number that JavaScript would respell, such as 2^53 + 1 or 1.0, stays as it was written. */
export function parseJson(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && String(value) !== context.source
      ? new ExactNumber(context.source)
      : value,
  );
}

class ExactNumber extends Number {
  constructor(source) {
    super(source);
    this.source = source;
  }
  toJSON() { return JSON.rawJSON(this.source); }
  toString() { return this.source; }
}

/** The Response, for a caller that streams it. `body` is FormData, or a value to send as JSON. */
export async function send(method, path, body, { signal } = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  let response;
  try {
    response = await fetch(path, {
      method,
      signal,
      headers: isJson ? { "content-type": "application/json" } : {},
      body: isJson ? JSON.stringify(body) : body,
    });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ApiError("The server did not answer. Check that it is running, then try again.");
  }
  const signedOut = response.status === 401 || (response.redirected && new URL(response.url).pathname === "/sign-in");
  dispatchEvent(new CustomEvent("sign-in-checked", { detail: { signedOut } }));
  if (signedOut) throw new ApiError("Your sign-in has ended. Sign in again, then try once more.", 401);
  if (!response.ok) throw await refusal(response);
  return response;
}

/** The parsed reply, or null when it has no body. */
export async function api(method, path, body, options) {
  const text = await (await send(method, path, body, options)).text();
  return text ? parseJson(text) : null;
}

/** The lines of a streamed reply as they arrive, without the empty ones. */
export async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.filter(Boolean);
  }
}

// The only way from text to markup that the Content-Security-Policy allows. Only the server's
// own templates go through it.
const trust = { createHTML: (html) => html };
const policy = window.trustedTypes?.createPolicy("fragment", trust) ?? trust;

function parseHtml(html) {
  const template = document.createElement("template");
  template.innerHTML = policy.createHTML(html);
  return template.content;
}

/** What a page route renders, as nodes. With a `body` it is a POST. */
export async function fragment(path, { body, signal } = {}) {
  const response = await send(body === undefined ? "GET" : "POST", path, body, { signal });
  return parseHtml(await response.text());
}

async function refusal(response) {
  const type = response.headers.get("content-type") ?? "";
  const text = await response.text();
  const body = type.includes("json") ? parseJson(text) : {};
  const onPage = type.includes("html") && parseHtml(text).getElementById("error-message");
  const message = body.detail ?? (onPage?.textContent || `The server answered ${response.status}.`);
  return new ApiError(message, response.status, body);
}

/** The address with some of its query replaced, or removed by an empty value. */
export function withQuery(address, changes) {
  const url = new URL(address, location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url.href;
}
