// Reads the trace, builds the stages, and keeps them all at the step that the slider shows.

function showHeader(trace) {
  document.title = `${trace.input.slice(0, 60)} · shiftright explain`;
  show(byId("model"), trace.model);
  const aside = (text) => text && el("span", { class: "prefix" }, text);
  show(byId("input"), aside(trace.prefix), trace.input, aside(trace.suffix));
  show(byId("output"), trace.text, trace.finish_reason === "length" && el("small", {}, " (cut at the length limit)"),
    trace.missing_words.length > 0 && el("small", {}, ` (no room for ${trace.missing_words.join(", ")})`));
  const settings = trace.tree.length || trace.seed !== null ? trace.settings : ["greedy", ...trace.settings];
  show(byId("settings"), settings.map((text) => el("code", {}, text)));
}

function showContents() {
  const sections = [...document.querySelectorAll("section:not([hidden])")];
  // Buttons, because in a notebook's frame a link to "#id" would load the notebook's address.
  show(byId("contents"), sections.map((section) =>
    el("button", {
      type: "button",
      onclick: () => {
        section.tabIndex = -1;
        section.focus({ preventScroll: true });
        section.scrollIntoView();
      },
    }, section.dataset.name)));
}

function start() {
  const trace = JSON.parse(byId("trace").textContent);
  trace.sequence = [...trace.prompt, ...trace.steps.map(({ token }) => token)];
  trace.decoderInput = trace.sequence.slice(0, -1);
  trace.firstPosition = trace.prompt.length - 1; // the one that predicts the first new token

  const optional = { beams: trace.tree, forcing: trace.forced, aligned: trace.alignments, compare: trace.comparisons };
  for (const [id, items] of Object.entries(optional)) byId(id).hidden = !items.length;
  showHeader(trace);
  showContents();
  if (trace.forced.length) showForcing(trace);
  showAlignments(trace);
  showComparisons(trace);

  const slider = byId("step");
  const stages = [tokensStage, masksStage, stackStage, outputStage, ...(trace.tree.length ? [treeStage] : [])];
  const updates = stages.map((stage) => stage(trace, goTo));

  function goTo(wanted) {
    const step = clamp(wanted, 0, trace.steps.length - 1);
    const position = trace.firstPosition + step;
    const [read, { token }] = [trace.sequence[position], trace.steps[step]];
    slider.value = step + 1;
    slider.setAttribute("aria-valuetext", `${step + 1} of ${trace.steps.length}: ${tokenName(token)}`);
    show(byId("step-label"), el("b", {}, `Step ${step + 1} of ${trace.steps.length}`), tokenText(read), "→", tokenText(token));
    for (const update of updates) update({ step, position });
  }
  slider.max = trace.steps.length;
  slider.oninput = () => goTo(slider.valueAsNumber - 1);
  byId("previous").onclick = () => goTo(slider.valueAsNumber - 2);
  byId("next").onclick = () => goTo(slider.valueAsNumber);
  goTo(0);
}

start();
