// Builds the stages of one decode, and keeps them all at the step that the slider shows.

function goToSection(section) {
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

function showContents() {
  const sections = [...document.querySelectorAll("main section:not([hidden])")];
  // Buttons, because in a notebook's frame a link to "#id" would load the notebook's address.
  show(byId("contents"), sections.map((section) =>
    el("button", { type: "button", onclick: () => goToSection(section) }, section.dataset.name)));
}

function showStages(trace) {
  show(byId("main"), byId("stage-template").content.cloneNode(true));
  const optional = {
    attention: trace.layers, beams: trace.tree, forcing: trace.forced, aligned: trace.alignments, compare: trace.comparisons,
  };
  for (const [id, items] of Object.entries(optional)) byId(id).hidden = !items.length;
  for (const id of ["forced-whole", "compare-raw"]) byId(id).hidden = trace.isWhole;
  showContents();
  if (trace.forced.length) showForcing(trace);
  showAlignments(trace);
  showComparisons(trace);

  const slider = byId("step");
  const stages = [
    tokensStage, masksStage, stackStage, trace.layers.length && attentionStage, outputStage, drawStage, trace.tree.length && treeStage,
  ];
  const updates = stages.filter(Boolean).map((stage) => stage(trace, goTo));

  function goTo(wanted) {
    const step = clamp(wanted, 0, trace.steps.length - 1);
    const position = trace.firstPosition + step;
    const [read, { token }] = [trace.sequence[position], trace.steps[step]];
    slider.value = step + 1;
    slider.setAttribute("aria-valuetext", `${step + 1} of ${trace.steps.length}: ${tokenName(token)}`);
    show(byId("step-label"), el("b", {}, `Step ${step + 1} of ${trace.steps.length}`),
      el("small", {}, "reads"), tokenText(read), el("small", {}, "writes"), tokenText(token));
    for (const update of updates) update({ step, position });
  }
  slider.max = trace.steps.length;
  slider.oninput = () => goTo(slider.valueAsNumber - 1);
  byId("previous").onclick = () => goTo(slider.valueAsNumber - 2);
  byId("next").onclick = () => goTo(slider.valueAsNumber);
  goTo(0);
}
