// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

let key = "";

export function setKey(value) {
  key = value;
}

export async function call(path, body, signal) {
  const isForm = body instanceof FormData;
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { ...(!isForm && { "Content-Type": "application/json" }), ...(key && { Authorization: `Bearer ${key}` }) },
    body: isForm ? body : body && JSON.stringify(body),
    signal,
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(error.message ?? error), { status: response.status });
}

// Each of these yields {text, tokens, cut, warnings}, with any of them left out.

export async function* translation({ prompt, ...fields }, signal) {
  for (const line of prompt.split(/(?<=\n)/)) {
    const answer = await (await call("translate", { q: line, ...fields }, signal)).json();
    yield { text: answer.translatedText, warnings: answer.warnings };
  }
}

export async function* transcription(fields, signal) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) form.set(name, value);
  const { text, warnings } = await (await call("v1/audio/transcriptions", form, signal)).json();
  yield { text, warnings: warnings ?? (text ? [] : ["No speech was found."]) };
}

export async function* completion(fields, signal) {
  const path = fields.messages ? "v1/chat/completions" : "v1/completions";
  const body = { ...fields, stream: true, stream_options: { include_usage: true } };
  for await (const { choices: [choice], usage } of events(await call(path, body, signal))) {
    yield {
      text: choice?.text ?? choice?.delta.content,
      cut: choice?.finish_reason === "length",
      tokens: usage?.completion_tokens,
    };
  }
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      if (block === "data: [DONE]") return;
      const event = JSON.parse(block.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
  throw new Error("The connection closed before the answer was complete.");
}
