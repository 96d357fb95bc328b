// Reads the page's data, fills in the header, and shows one decode at a time.

function showHeader(page) {
  document.title = `${page.input.slice(0, 60)} · shiftright explain`;
  show(byId("model"), page.model);
  show(byId("input"), page.input);
  const [trace] = page.is_plain ? page.traces : [];
  show(byId("output"), page.text,
    trace?.finish_reason === "length" && el("small", {}, " (cut at the length limit)"),
    trace?.missing_words.length > 0 && el("small", {}, ` (no room for ${trace.missing_words.join(", ")})`));
  show(byId("settings"), page.settings.map((text) => el("code", {}, text)));
}

/** With what several stages need to know about a decode. */
function prepared(page, trace) {
  const sequence = [...trace.prompt, ...trace.steps.map(({ token }) => token)];
  return {
    ...trace,
    sequence,
    decoderInput: sequence.slice(0, -1),
    firstPosition: trace.prompt.length - 1, // the one that predicts the first new token
    hasStartToken: trace.source.length > 0 && trace.prompt.length === 1,
    isCut: trace.steps.length < trace.token_ids.length,
    isWhole: page.is_plain, // and not a part of a translation
    forced: page.forced,
  };
}

function start() {
  const page = JSON.parse(byId("trace").textContent);
  showHeader(page);
  const markShown = showSentences(page, showDecode);
  function showDecode(index) {
    markShown(index);
    showStages(prepared(page, page.traces[index]));
  }

  const bar = byId("stepper");
  bar.hidden = !page.traces.length;
  new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar);
  if (page.traces.length) showDecode(0);
}

start();
