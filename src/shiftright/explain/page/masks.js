// The causal mask, and the padding mask that a batch would add at the same positions.

const MASK_POSITIONS = 9;
const PADS = 3;

const maskCell = (visible) => el("td", { class: visible ? "open" : "closed" }, visible ? "0" : "−∞");
const uprightRow = (labels) =>
  el("tr", { class: "labels" }, el("td"), labels.map((label) => el("th", { scope: "col" }, el("span", { class: "upright" }, label))));
const positionRow = (positions) =>
  el("tr", { class: "positions" }, el("th", { scope: "row" }, "position"), positions.map((at) => el("th", { scope: "col" }, String(at))));

function showCausalMask(tokens, shown, position) {
  const rows = shown.map((query) =>
    el("tr", { class: classes({ now: query === position }) },
      el("th", { scope: "row" }, tokenText(tokens[query])),
      shown.map((key) => maskCell(key <= query))));
  show(byId("causal"), el("table", { class: "mask" }, positionRow(shown), uprightRow(shown.map((at) => tokenText(tokens[at]))), rows));
  show(byId("causal-note"), shown.length < tokens.length && `Shown: positions ${shown[0]} to ${shown.at(-1)} of ${tokens.length}.`,
    shown[0] > 0 && " Each row also sees all earlier positions.");
}

/** A batch of this sequence and of its own beginning, which has to be padded. */
function showPaddingMask(tokens, shown) {
  const shorter = Math.max(shown.at(-1) + 1 - PADS, shown[0] + 1);
  const sequence = (title, length) =>
    el("tbody", {},
      uprightRow(shown.map((at) => (at < length ? tokenText(tokens[at]) : el("i", {}, "padding")))),
      el("tr", {}, el("th", { scope: "row" }, title), shown.map((at) => maskCell(at < length))));
  show(byId("padding"), el("table", { class: "mask" },
    positionRow(shown), sequence("this one", tokens.length), sequence("a shorter one", shorter)));
  show(byId("padding-note"), shorter < tokens.length
    ? `The shorter one is made up: it is this one's first ${counted(shorter, "token")}, padded to the same length. No position may see its padding.`
    : "This sequence has one position, so there is nothing to pad.");
}

function masksStage(trace) {
  const tokens = trace.decoderInput;
  byId("start-note").hidden = !trace.hasStartToken;
  show(byId("start-note"), "Position 0 holds the start token, ", tokenText(tokens[0]), ", which the decoder reads to write its first token. ",
    /pad/i.test(tokens[0].text) && "This model uses its padding token for that, but here it is no padding. ",
    "It is real input, so it stays visible in both masks.");

  return ({ position }) => {
    const first = clamp(position - MASK_POSITIONS + 3, 0, Math.max(tokens.length - MASK_POSITIONS, 0));
    const shown = range(first, Math.min(first + MASK_POSITIONS, tokens.length));
    showCausalMask(tokens, shown, position);
    showPaddingMask(tokens, shown);
  };
}
