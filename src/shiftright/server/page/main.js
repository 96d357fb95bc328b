// The form. Text from users and models only ever goes into the page as text nodes.

import { call, completion, setKey, transcription, translation } from "./api.js";

const EXAMPLES = {
  translate: "The house is wonderful.",
  chat: "Why is the sky blue?",
  generate: "Once upon a time",
  transcribe: "",
};
const HINTS = {
  greedy: "Takes the likeliest token at every step.",
  beam: "Keeps several sequences and returns the best. Text appears once all beams agree on it.",
  sample: "Draws each token by its probability. The same seed gives the same text.",
};

const $ = (id) => document.getElementById(id);
const controls = $("form").elements;
let server; // its models, languages and limits
let running; // an AbortController
let lastRun; // {fields, text}

async function start() {
  try {
    server = await (await call("playground/models")).json();
  } catch (error) {
    const wasAsked = !$("unlock").hidden;
    $("unlock").hidden = error.status !== 403;
    if (wasAsked || error.status !== 403) say(error.status === 403 ? "That key is wrong." : error.message);
    return;
  }
  say("");
  $("unlock").hidden = true;
  $("form").hidden = false;
  for (const radio of controls.task) radio.parentElement.hidden = !modelsFor(radio.value).length;
  for (const [name, limit] of [["num_beams", server.maxBeams], ["max_new_tokens", server.maxTokens]]) {
    controls[name].value = Math.min(controls[name].value, limit);
  }
  controls.task.value = Object.keys(EXAMPLES).find((task) => modelsFor(task).length);
  changeTask();
}

function modelsFor(task) {
  return server.models.filter(
    ({ pairs, chat, audio }) => ({ translate: Object.keys(pairs).length, chat, generate: !audio, transcribe: audio })[task],
  );
}

function changeTask() {
  const task = controls.task.value;
  const models = modelsFor(task);
  // Chat models can translate, and translation models can generate, but neither does it best.
  const suits = (model) => model.encoder === (task === "translate");
  fill(controls.model, models.map((model) => model.id));
  controls.model.value = (models.find(suits) ?? models[0]).id;
  controls.strategy.value = { translate: "beam", chat: "greedy", generate: "sample", transcribe: "greedy" }[task];
  if (["", ...Object.values(EXAMPLES)].includes(controls.text.value)) controls.text.value = EXAMPLES[task];
  refresh();
}

function refresh() {
  const { pairs } = server.models.find((model) => model.id === controls.model.value);
  fill(controls.source, Object.keys(pairs), server.languages, "en");
  fill(controls.target, pairs[controls.source.value] ?? [], server.languages, "de");
  for (const kind of ["task", "strategy"]) {
    for (const label of document.querySelectorAll(`[data-${kind}]`)) {
      label.hidden = label.control.disabled = !label.dataset[kind].includes(controls[kind].value);
    }
  }
  $("text").hidden = $("text").disabled = $("keys").hidden = $("explain").hidden = controls.task.value === "transcribe";
  $("hint").textContent = HINTS[controls.strategy.value];
}

function fill(select, values, names = {}, preferred) {
  const chosen = [select.value, preferred].find((value) => values.includes(value));
  select.replaceChildren(...values.map((value) => new Option(names[value] ?? value, value, false, value === chosen)));
}

// The same fields serve the run and its trace, so a sampled run always gets a seed.
function chosenFields() {
  const { task, strategy, model, text, file, source, target, ...numbers } = Object.fromEntries(new FormData($("form")));
  const fields = { model, source, target, num_beams: 1, do_sample: strategy === "sample" };
  if (fields.do_sample) fields.seed = Math.floor(Math.random() * 1e6);
  for (const [name, value] of Object.entries(numbers)) if (value !== "") fields[name] = Number(value);
  if (task === "transcribe") return { ...fields, file };
  return task === "chat" ? { ...fields, messages: [{ role: "user", content: text }] } : { ...fields, prompt: text };
}

async function run() {
  if (running) return;
  const fields = chosenFields();
  const started = performance.now();
  const notes = [];
  let [text, tokens, cut] = ["", 0, false];
  lastRun = null;
  setRunning(new AbortController());
  say("");
  $("status").textContent = "";
  $("trace").hidden = true;
  $("output").replaceChildren();
  const continues = controls.task.value === "generate" && !server.models.find((m) => m.id === fields.model).encoder;
  if (continues) show(fields.prompt, "prompt");
  const request = fields.file ? transcription : fields.target ? translation : completion;
  try {
    for await (const part of request(fields, running.signal)) {
      if (part.text) show(part.text, "piece");
      text += part.text ?? "";
      tokens = part.tokens ?? tokens;
      cut ||= part.cut;
      notes.push(...(part.warnings ?? []));
    }
    lastRun = { fields, text };
    const seconds = ((performance.now() - started) / 1000).toFixed(2);
    const facts = [tokens && `${tokens} tokens`, `${seconds} s`, fields.do_sample && `seed ${fields.seed}`, cut && "cut at the limit"];
    $("status").textContent = facts.filter(Boolean).join(" · ");
    say(notes.join("\n"));
  } catch (error) {
    if (error.name === "AbortError") $("status").textContent = "Stopped";
    else say(error.message);
  } finally {
    setRunning(null);
  }
}

async function explain() {
  const explained = lastRun;
  const record = async (more) => (await call("explain", { ...explained.fields, ...more })).json();
  $("explain").disabled = true;
  say("");
  try {
    // A long run's attention maps fit in the page only for one head.
    const trace = await record().catch((error) => {
      if (!error.message.includes("attention weights")) throw error;
      return record({ heads: [0] });
    });
    if (explained !== lastRun) return;
    $("trace").href = trace.url;
    $("trace").hidden = false;
    if (trace.text.trim() !== explained.text.trim()) {
      say("The trace decodes the text in one piece, so its output differs from this run's. Try one plain sentence.");
    }
    window.open(trace.url, "_blank", "noopener"); // if the browser blocks this, the link remains
  } catch (error) {
    say(error.message);
  } finally {
    $("explain").disabled = !lastRun;
  }
}

function setRunning(controller) {
  const hadFocus = [$("run"), $("stop")].includes(document.activeElement);
  running = controller;
  $("run").hidden = Boolean(running);
  $("stop").hidden = !running;
  if (hadFocus) $(running ? "stop" : "run").focus();
  $("explain").disabled = !lastRun;
  $("output").setAttribute("aria-busy", Boolean(running));
}

function show(textContent, className) {
  $("output").append(Object.assign(document.createElement("span"), { textContent, className }));
}

function say(text) {
  $("message").textContent = text;
  $("message").hidden = !text;
  if (text) $("message").scrollIntoView({ block: "nearest" });
}

$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  setKey($("key").value.trim());
  start();
});
$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
$("form").addEventListener("change", (event) => (event.target.name === "task" ? changeTask() : refresh()));
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("form").requestSubmit();
});
$("stop").addEventListener("click", () => running?.abort());
$("explain").addEventListener("click", explain);
start();
