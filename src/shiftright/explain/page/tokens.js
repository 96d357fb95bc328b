// Tokens and ids, and the shifted input over its labels.

function tokenCard(token) {
  const part = token.part ? el("small", {}, el("bdi", {}, token.part)) : null;
  return el("span", { class: "card" }, tokenText({ ...token, part: "" }), el("small", {}, String(token.id)), part);
}

function tokensStage(trace, goTo) {
  byId("source-part").hidden = !trace.source.length || trace.audio_positions !== null;
  for (const part of document.querySelectorAll(".for-audio")) part.hidden = trace.audio_positions === null;
  const aside = (text) => el("span", { class: "prefix" }, text);
  byId("model-input").hidden = !(trace.prefix || trace.suffix) && trace.isWhole;
  show(byId("model-input"), aside("The model is given: "), el("bdi", {}, aside(trace.prefix), el("b", {}, trace.input), aside(trace.suffix)));
  byId("more-steps").hidden = !trace.isCut;
  show(byId("more-steps"), `The output has ${counted(trace.token_ids.length, "token")}. This page holds the steps of the first ${trace.steps.length}.`);
  show(byId("source"), trace.source.map(tokenCard));

  const positions = range(0, trace.decoderInput.length);
  const row = (title, content) => {
    const cells = positions.map((at) => el("td", { onclick: () => goTo(at - trace.firstPosition) }, content(at)));
    return { cells, node: el("tr", {}, el("th", { scope: "row" }, title), cells) };
  };
  const rows = [
    row("position", (at) => el("small", {}, String(at))),
    row("input", (at) => tokenCard(trace.sequence[at])),
    row("label", (at) => tokenCard(trace.sequence[at + 1])),
  ];
  show(byId("shift"), el("table", {}, rows.map(({ node }) => node)));

  return ({ step, position }) => {
    for (const { cells } of rows) {
      cells.forEach((cell, at) => (cell.className = classes({ now: at === position, later: at > position })));
    }
    reveal(byId("shift"), rows[0].cells[position], 90);
    const origin = step > 0 ? "the previous step's choice" : trace.hasStartToken && position === 0 ? "the start token" : "the prompt's last token";
    show(
      byId("shift-note"),
      ["At this step the decoder reads ", tokenText(trace.sequence[position]), `, ${origin}, and its label is `],
      [tokenText(trace.sequence[position + 1]), ". In generation the labels are the tokens that get chosen."],
    );
  };
}
