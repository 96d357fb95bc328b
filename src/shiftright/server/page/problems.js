// Says what is wrong with a field beside it, in the words of its label.

import { $, element, formatted } from "./dom.js";

export function showProblem(control, text) {
  clearProblem(control);
  const id = `${control.id}-problem`;
  control.closest(".field").append(element("p", { id, className: "problem", role: "alert" }, text));
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", id);
  control.closest(".field").scrollIntoView({ block: "nearest" }); // focus shows only the control
}

export function clearProblem(control) {
  $(`${control.id}-problem`)?.remove();
  control.removeAttribute("aria-invalid");
  control.removeAttribute("aria-describedby");
}

// Whether the control's value may be sent.
export function check(control) {
  const problem = control.disabled ? "" : problemOf(control);
  if (problem) showProblem(control, problem);
  else clearProblem(control);
  return !problem;
}

// A browser cannot send a file that was edited or moved after it was chosen.
export async function checkFilesUnchanged() {
  for (const control of document.querySelectorAll("[type=file]:enabled")) {
    const [file] = control.files;
    if (!file || (await readableBytes(file).catch(() => null)) === file.size) continue;
    control.value = ""; // or choosing the same file would count as no change
    control.dispatchEvent(new Event("change", { bubbles: true }));
    throw Object.assign(new Error(`${file.name} has been changed or moved. Choose the file again.`), { control });
  }
}

// Chromium refuses to read such a file. Firefox reads an edited one, but announces its old size.
async function readableBytes(file) {
  const reader = file.stream().getReader();
  let bytes = 0;
  for (let read; !(read = await reader.read()).done; ) bytes += read.value.length;
  return bytes;
}

// For a refusal that names an option. Returns whether that option's field is on the page.
export function showBesideItsField(message) {
  // A name such as "seed" may also be a word in a quotation from the input.
  const nameOf = ({ id }) => new RegExp(`${id.includes("_") ? "\\b" : "^"}${id}\\b( \\(--[^)]*\\))?`, "g");
  const control = [...document.querySelectorAll("[type=number]:enabled")].find((one) => nameOf(one).test(message));
  if (!control) return false;
  showProblem(control, message.replace(nameOf(control), labelOf(control)));
  control.focus();
  return true;
}

const labelOf = (control) => control.labels[0].textContent;

function problemOf(control) {
  if (control.type === "file") return fileProblem(control);
  if (control.type === "number") return control.validity.valid ? "" : `${labelOf(control)} must be ${range(control)}.`;
  if (control.required && !control.value.trim()) return `${labelOf(control)} is empty.`;
  return sizeProblem(labelOf(control), new Blob([control.value]).size, control);
}

function range({ min, max, step }) {
  const kind = step === "any" ? "a number" : "a whole number";
  if (max) return `${kind} from ${formatted(min)} to ${formatted(max)}`;
  return min ? `${kind}, ${formatted(min)} or more` : kind;
}

function fileProblem(control) {
  const [file] = control.files;
  if (!file) return control.required ? "Choose a file first." : "";
  const suffixes = control.accept ? control.accept.split(",") : [""];
  if (!suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix))) {
    return `This kind of file cannot be translated. Choose one of ${suffixes.join(", ")}.`;
  }
  return sizeProblem("This file", file.size, control);
}

function sizeProblem(subject, bytes, { dataset: { maxBytes } }) {
  if (!maxBytes || bytes <= maxBytes) return "";
  return `${subject} has ${formatted(bytes)} bytes, and this server takes ${formatted(maxBytes)}.`;
}
