// The panel with one task's output, and what can be done with it.

import { $, element } from "./dom.js";

const NEAR_THE_END = 40; // pixels

export class Result {
  #text = "";
  #explainable = null;
  #isBusy = false;
  #nextSummary = null; // that of a run whose output has not begun
  summary = ""; // of the run whose output is shown, such as its seed

  constructor() {
    this.panel = document.importNode($("result-template").content.firstElementChild, true);
    this.output = this.part("output");
    this.part("copy").addEventListener("click", () => this.#copy());
  }

  part(id) {
    return this.panel.querySelector(`#${id}`);
  }

  // What Copy copies.
  get text() {
    return this.#text;
  }

  set text(value) {
    this.#text = value;
    this.part("copy").disabled = !value;
  }

  // The fields with which the server repeats this run for its trace, or null.
  get explainable() {
    return this.#explainable;
  }

  set explainable(fields) {
    this.#explainable = fields;
    this.part("trace").hidden = true;
    this.#refreshExplain();
  }

  set status(value) {
    this.part("status").textContent = value;
  }

  // Says what has just happened, without losing what is known of the output.
  note(text) {
    this.status = [text, this.summary].filter(Boolean).join(" · ");
  }

  // The summary applies once the run's first output has arrived.
  expect(summary) {
    this.#nextSummary = summary;
  }

  get showsEarlierRun() {
    return this.#nextSummary !== null && Boolean(this.text);
  }

  set busy(value) {
    this.#isBusy = value;
    this.output.setAttribute("aria-busy", value);
    this.part("progress").classList.toggle("idle", !value);
    this.part("start-over").disabled = value;
    this.showProgress(null);
    this.#refreshExplain();
  }

  // `share` is from 0 to 1, or null if it is not known.
  showProgress(share) {
    if (share === null) this.part("progress").removeAttribute("value");
    else this.part("progress").value = share;
  }

  // Tasks call this once new output has arrived, so a run that fails leaves the last one's.
  clear(fileName = "") {
    this.#begin();
    this.part("file-name").textContent = fileName;
    for (const link of this.part("downloads").children) URL.revokeObjectURL(link.href);
    for (const id of ["output", "downloads", "warnings", "sentences"]) this.part(id).replaceChildren();
    this.part("review").hidden = true;
    this.text = "";
    this.explainable = null;
  }

  show(text) {
    this.output.replaceChildren(text);
    this.output.scrollTop = 0;
    this.text = text;
  }

  // Adds to the output, and follows its end unless the reader has scrolled away from it.
  append(text, parent = this.output) {
    this.#begin();
    const { scrollHeight, scrollTop, clientHeight } = this.output;
    parent.append(element("span", { className: "piece" }, text));
    if (parent === this.output) this.text += text;
    if (scrollHeight - scrollTop - clientHeight < NEAR_THE_END) this.scrollToEnd();
  }

  scrollToEnd() {
    this.output.scrollTop = this.output.scrollHeight;
  }

  addWarnings(warnings) {
    this.part("warnings").append(...warnings.map((warning) => element("li", {}, warning)));
  }

  addDownload(name, content, label = name) {
    // With a type of its own, an HTML file could be opened as a page of this origin.
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    this.part("downloads").append(element("a", { href, download: name }, `Download ${label}`));
  }

  #begin() {
    this.summary = this.#nextSummary ?? this.summary;
    this.#nextSummary = null;
  }

  #refreshExplain() {
    this.part("explain").disabled = this.#isBusy || !this.#explainable;
  }

  async #copy() {
    try {
      await (navigator.clipboard?.writeText(this.text) ?? copyOverPlainHttp(this.text));
      this.note("Copied");
    } catch {
      this.note("The browser did not allow copying. Select the text to copy it.");
    }
  }
}

// Browsers have navigator.clipboard only on loopback and over HTTPS.
function copyOverPlainHttp(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!isCopied) throw new Error("Copying was refused.");
}
