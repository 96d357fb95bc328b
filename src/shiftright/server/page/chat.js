// A conversation. The model gets exactly the turns that the page shows.

import { complete } from "./completion.js";
import { $, element } from "./dom.js";
import { Result } from "./result.js";

export const result = new Result();
let history = [];

export async function run(decoding, signal) {
  const question = $("text").value;
  const fields = { ...decoding, messages: [...history, { role: "user", content: question }] };
  const [asked, answered] = [addTurn("user", "You", question), addTurn("assistant", "Model", "")];
  $("text").value = "";
  let answer = "";
  const reasoning = element("details", { className: "reasoning", open: true }, element("summary", {}, "Reasoning"), element("div", { dir: "auto" }));
  const showReasoning = (piece) => {
    if (!reasoning.isConnected) answered.lastChild.before(reasoning);
    result.append(piece, reasoning.lastChild);
  };
  const showAnswer = (piece) => {
    if (!answer) reasoning.open = false;
    result.append(piece, answered.lastChild);
    result.text = answer += piece;
  };
  try {
    const facts = await complete("v1/chat/completions", fields, signal, showAnswer, showReasoning);
    result.text = answer;
    result.explainable = fields;
    return facts;
  } catch (error) {
    if (answer) {
      result.explainable = null; // a trace would go on past where this answer stopped
    } else {
      asked.remove();
      answered.remove();
      $("text").value = [question, $("text").value].filter(Boolean).join("\n");
    }
    if (error.code === "context_length_exceeded" && history.length) error.message = tooLong(error.message, question);
    throw error;
  } finally {
    if (answered.parentNode) history = [...fields.messages, { role: "assistant", content: answer }];
  }
}

// The server speaks of the prompt, of which the new message may be a small part.
function tooLong(message, question) {
  const isLong = question.length > history.reduce((sum, { content }) => sum + content.length, 0);
  const advice = isLong ? "Shorten your message, or press Start over." : "Press Start over to begin a new one.";
  return message.replace("The prompt", "The conversation").replace("Shorten it.", advice);
}

function addTurn(role, speaker, text) {
  const turn = element("div", { className: `turn ${role}` }, element("b", {}, speaker), element("p", { dir: "auto" }, text));
  result.output.append(turn);
  result.scrollToEnd();
  return turn;
}

function startOver() {
  history = [];
  result.clear();
  result.summary = "";
  result.status = "A new conversation has begun.";
  $("message").textContent = "";
  $("text").focus();
}

result.part("output-title").textContent = "Conversation";
Object.assign(result.output, { role: "log", dir: "ltr" });
result.part("start-over").hidden = false;
result.part("start-over").addEventListener("click", startOver);
