// Asking the server.

const PROMPT = ["healthz", "api/status"]; // the others may wait for k-means

let skew = 0;

/** The server's clock, in milliseconds. The browser's may be wrong. */
export const now = () => Date.now() + skew;

export const keepToken = (token) => sessionStorage.setItem("token", token.trim());
export const hasToken = () => sessionStorage.getItem("token") !== null;

/** Throws an error whose `status` is the HTTP status, or 0 if the server did not answer. */
export async function ask(path, options = {}) {
  const given = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
  let response, body;
  try {
    response = await fetch(`${path}?${given}`, {
      headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {},
      signal: AbortSignal.timeout(PROMPT.includes(path) ? 10_000 : 120_000),
    });
    body = await response.json();
  } catch {
    throw Object.assign(new Error("The server is not answering."), { status: 0 });
  }
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  skew = Date.parse(response.headers.get("date")) - Date.now() || 0;
  return body;
}
