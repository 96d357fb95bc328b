// Runs the chosen task or records its trace, one at a time, and reports how that ended.

import { call, UNREACHABLE } from "./api.js";
import * as chat from "./chat.js";
import { connect, KEY_REFUSED } from "./connection.js";
import { $ } from "./dom.js";
import * as generate from "./generate.js";
import { checkFilesUnchanged, showBesideItsField, showProblem } from "./problems.js";
import { checkAll, decodingFields, task } from "./settings.js";
import * as transcribe from "./transcribe.js";
import * as translate from "./translate.js";

const TASKS = { translate, chat, generate, transcribe };
const KEYS = { chat: "Enter sends, Shift+Enter adds a line", transcribe: "" };
// After these, the server may have restarted with a key or with other models.
const MAY_HAVE_RESTARTED = [UNREACHABLE, 401, KEY_REFUSED, 404];

let running = null; // an AbortController

function run() {
  if (running || !checkAll()) return;
  const [fields, started] = [decodingFields(), performance.now()];
  const { result } = TASKS[task];
  const seed = fields.do_sample ? `seed ${fields.seed}` : "";
  result.expect(seed);
  perform("Running…", async (signal) => {
    try {
      await checkFilesUnchanged();
      const facts = await TASKS[task].run(fields, signal);
      const seconds = ((performance.now() - started) / 1000).toFixed(2);
      result.summary = [...facts, `${seconds} s`, seed].filter(Boolean).join(" · ");
      return "";
    } catch (error) {
      if (signal.aborted && result.showsEarlierRun) return "Stopped. This is the earlier result";
      throw error;
    } finally {
      result.expect(null);
    }
  });
}

function explain() {
  const { result } = TASKS[task];
  perform("Recording the trace…", async (signal) => {
    const { url } = await (await call("explain", result.explainable, signal)).json();
    Object.assign(result.part("trace"), { href: url, hidden: false });
    window.open(url, "_blank", "noopener"); // if the browser blocks this, the link remains
    return "The trace is ready";
  });
}

// `work` takes the signal of Stop, and returns a note on how it ended.
async function perform(status, work) {
  const { result } = TASKS[task];
  const starter = document.activeElement;
  $("message").textContent = "";
  result.status = status;
  setRunning(new AbortController(), result);
  let failure;
  try {
    result.note(await work(running.signal));
  } catch (error) {
    result.note(running.signal.aborted ? "Stopped" : "");
    if (!running.signal.aborted) failure = error;
  }
  // A button loses the focus when it is disabled.
  const losesFocus = [document.body, $("stop")].includes(document.activeElement);
  setRunning(null, result);
  if (losesFocus) starter.focus({ preventScroll: true });
  if (failure) await report(failure);
}

function setRunning(controller, result) {
  running = controller;
  result.busy = $("tasks").disabled = Boolean(running);
  $("stop").disabled = !running;
  $("run").setAttribute("aria-disabled", Boolean(running));
}

async function report({ message, status, control }) {
  if (control) return showProblem(control, message);
  const asksForKey = MAY_HAVE_RESTARTED.includes(status) && (await connect())?.status === KEY_REFUSED;
  if (asksForKey || showBesideItsField(message)) return;
  $("message").textContent = message;
  $("message").scrollIntoView({ block: "nearest" });
}

function showTask() {
  const { result } = TASKS[task];
  const { panel } = result;
  if (panel.isConnected) return;
  $("result")?.remove();
  $("input")[task === "chat" ? "before" : "after"](panel);
  $("form").dataset.task = task;
  $("keys").textContent = KEYS[task] ?? "Ctrl+Enter runs it";
  $("message").textContent = "";
  if (task === "chat") result.scrollToEnd(); // a panel that leaves the page loses its place
}

$("form").addEventListener("task", showTask);
$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
// A short run is over before the second click of a double-click.
$("run").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
$("text").addEventListener("keydown", (event) => {
  const sends = event.ctrlKey || event.metaKey || (task === "chat" && !event.shiftKey);
  if (event.key !== "Enter" || !sends || event.isComposing) return;
  event.preventDefault();
  run();
});
$("stop").addEventListener("click", () => running?.abort());
for (const { result } of Object.values(TASKS)) result.part("explain").addEventListener("click", explain);
connect();
