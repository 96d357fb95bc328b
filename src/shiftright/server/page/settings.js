// The form's controls: what they offer, which of them show, and what they are set to.

import { $ } from "./dom.js";
import { FORMAT_NAMES, guessFormat } from "./formats.js";
import { check, clearProblem } from "./problems.js";

const HINTS = {
  greedy: "Takes the likeliest token at every step.",
  beam: "Keeps several sequences and returns the best. A translation shows the others as alternatives.",
  sample: "Draws each token by its probability. The same seed gives the same text.",
};
// What each task starts with. Leaving a task stores what it has by then.
const savedByTask = {
  translate: { strategy: "beam", text: "The house is wonderful." },
  chat: { strategy: "greedy", text: "Why is the sky blue?" },
  generate: { strategy: "sample", text: "Once upon a time" },
  transcribe: { strategy: "greedy", text: "" },
};

const radios = $("form").elements;
const controls = [...$("form").querySelectorAll(".field :is(input, select, textarea)")];
let server; // its models, languages, formats and limits
export let task;

export function offer(abilities) {
  server = abilities;
  for (const radio of radios.task) radio.parentElement.hidden = !modelsFor(radio.value).length;
  $("num_beams").max = server.maxBeams;
  $("max_new_tokens").max = server.maxTokens;
  if (!task) $("num_beams").value = Math.min($("num_beams").value, server.maxBeams);
  $("text").dataset.maxBytes = $("document").dataset.maxBytes = server.maxBodyBytes;
  $("recording").dataset.maxBytes = server.maxAudioBytes;
  $("document").accept = server.suffixes.join(",");
  fill($("format"), ["", ...server.textFormats], FORMAT_NAMES);
  chooseTask([task, ...Object.keys(savedByTask)].find((name) => modelsFor(name).length));
  $("form").hidden = false;
}

export const chosenModel = () => server.models.find((model) => model.id === $("model").value);

// Whether the form may be sent. If not, the first field at fault gets the focus.
export function checkAll() {
  const [wrong] = controls.filter((control) => !check(control));
  wrong?.focus();
  return !wrong;
}

// The same fields serve the run and its trace, so a sampled run always gets a seed.
export function decodingFields() {
  const fields = { model: $("model").value, num_beams: 1, do_sample: radios.strategy.value === "sample" };
  if (fields.do_sample) fields.seed = Math.floor(Math.random() * 1e6);
  for (const { id, type, value, disabled } of controls) {
    if (type === "number" && value !== "" && !disabled) fields[id] = Number(value);
  }
  if (!$("reasoning_effort").disabled) fields.reasoning_effort = $("reasoning_effort").value;
  return fields;
}

function modelsFor(name) {
  return server.models.filter(
    ({ pairs, chat, audio }) => ({ translate: Object.keys(pairs).length, chat, generate: !audio, transcribe: audio })[name],
  );
}

function chooseTask(name) {
  if (task) savedByTask[task] = { strategy: radios.strategy.value, text: $("text").value, model: $("model").value };
  const [saved, models] = [savedByTask[name], modelsFor(name)];
  radios.task.value = task = name;
  radios.strategy.value = saved.strategy;
  $("text").value = saved.text;
  fill($("model"), models.map((model) => model.id));
  // Chat models can translate, and translation models can generate, but neither does it best.
  const suited = models.find((model) => model.encoder === (task === "translate")) ?? models[0];
  $("model").value = (models.find((model) => model.id === saved.model) ?? suited).id;
  controls.forEach(clearProblem);
  refresh();
  $("form").dispatchEvent(new Event("task"));
}

function refresh() {
  if (task === "translate") {
    const { pairs } = chosenModel();
    fill($("source"), Object.keys(pairs), server.languages, "en");
    fill($("target"), pairs[$("source").value], server.languages, "de");
  }
  const reasons = task === "chat" && chosenModel().reasons;
  // A default is shown only until the user has typed a value.
  $("max_new_tokens").defaultValue = Math.min(reasons ? 1024 : 128, server.maxTokens);
  const states = [task, radios.strategy.value, reasons && "reasoning", `${task}-${$("document").files.length ? "file" : "text"}`];
  for (const part of $("form").querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").some((state) => states.includes(state));
  }
  for (const control of controls) control.disabled = control.closest(".field").hidden;
  $("hint").textContent = HINTS[radios.strategy.value];
  showGuessedFormat();
}

function showGuessedFormat() {
  $("format").options[0].text = `Automatic: ${FORMAT_NAMES[guessFormat($("text").value)]}`;
}

function fill(select, values, names = {}, preferred) {
  const chosen = [select.value, preferred].find((value) => values.includes(value));
  const options = values.map((value) => new Option(names[value] ?? value, value, false, value === chosen));
  select.replaceChildren(...options);
}

$("form").addEventListener("change", ({ target }) => {
  if (target.name === "task") return chooseTask(target.value);
  refresh();
  if (target.type === "file") check(target);
});
$("form").addEventListener("input", ({ target }) => {
  if (target.type === "number" && target.value) check(target);
  else if (controls.includes(target)) clearProblem(target);
});
$("text").addEventListener("input", showGuessedFormat);
$("remove").addEventListener("click", () => {
  $("document").value = "";
  clearProblem($("document"));
  refresh();
  $("text").focus();
});
