// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

export const UNREACHABLE = 0; // in place of an HTTP status
const FROM_A_PROXY = [502, 503, 504];

let key = "";

export function setKey(value) {
  key = value;
}

class ServerError extends Error {
  constructor(message, status, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export async function call(path, body, signal) {
  const isJson = body && !(body instanceof FormData);
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { ...(isJson && { "Content-Type": "application/json" }), ...(key && { Authorization: `Bearer ${key}` }) },
    body: isJson ? JSON.stringify(body) : body,
    signal,
  }).catch(throwUnreachable);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  if (!error && FROM_A_PROXY.includes(response.status)) throwUnreachable();
  throw refusal(error ?? `The server answered with the status ${response.status}.`, response.status);
}

// The server-sent events that answer a request.
export async function* events(path, body, signal) {
  const response = await call(path, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const throwCutOff = () => {
    signal.throwIfAborted();
    throw new ServerError("The server went away before the answer was complete.", UNREACHABLE);
  };
  let rest = "";
  for (let read; !(read = await reader.read().catch(throwCutOff)).done; ) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      if (block === "data: [DONE]") return;
      const event = JSON.parse(block.slice("data: ".length));
      if (event.error) throw refusal(event.error);
      yield event;
    }
  }
  throwCutOff();
}

export function formData(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.set(name, value);
  return form;
}

// OpenAI's errors are objects, and the others are strings.
function refusal(error, status) {
  return new ServerError(error.message ?? error, status, error.code);
}

function throwUnreachable(error) {
  if (error?.name === "AbortError") throw error;
  throw new ServerError("The server cannot be reached. Check that it is running, and try again.", UNREACHABLE);
}
