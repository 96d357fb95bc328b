// Streams an answer from one of the OpenAI routes.

import { events } from "./api.js";
import { counted } from "./dom.js";

// Gives each piece of text to `show`, and returns facts for the status line.
export async function complete(path, fields, signal, show, showReasoning) {
  const body = { ...fields, stream: true, stream_options: { include_usage: true } };
  let [tokens, isCut] = [0, false];
  for await (const { choices: [choice], usage } of events(path, body, signal)) {
    const piece = choice?.text ?? choice?.delta.content;
    if (choice?.delta?.reasoning_content) showReasoning(choice.delta.reasoning_content);
    if (piece) show(piece);
    tokens = usage?.completion_tokens ?? tokens;
    isCut ||= choice?.finish_reason === "length";
  }
  return [counted(tokens, "token"), ...(isCut ? ["cut off at the limit"] : [])];
}
