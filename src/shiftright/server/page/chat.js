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
  try {
    const facts = await complete("v1/chat/completions", fields, signal, (piece) => {
      result.append(piece, answered.lastChild);
      result.text = answer += piece;
    });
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
    throw error;
  } finally {
    if (answered.parentNode) history = [...fields.messages, { role: "assistant", content: answer }];
  }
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
  result.status = "A new conversation has begun.";
  $("message").textContent = "";
  $("text").focus();
}

result.part("output-title").textContent = "Conversation";
Object.assign(result.output, { role: "log", dir: "ltr" });
result.part("start-over").hidden = false;
result.part("start-over").addEventListener("click", startOver);
