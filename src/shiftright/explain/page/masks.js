// The causal mask, and the padding mask that a batch would add.

const MASK_POSITIONS = 9;
const PADDED_POSITIONS = 5;
const PADS = 3;

const maskCell = (visible) => el("td", { class: visible ? "open" : "closed" }, visible ? "0" : "−∞");

function maskTable(columns, rows) {
  const top = columns.map((label) => el("th", { scope: "col" }, el("span", { class: "upright" }, label)));
  return el("table", { class: "mask" }, el("tr", {}, el("td"), top), rows);
}

function masksStage(trace) {
  const total = trace.decoderInput.length;
  const label = (at) => tokenText(trace.decoderInput[at]);

  return ({ position }) => {
    const first = clamp(position - MASK_POSITIONS + 3, 0, Math.max(total - MASK_POSITIONS, 0));
    const shown = range(first, Math.min(first + MASK_POSITIONS, total));
    const rows = shown.map((query) =>
      el("tr", { class: classes({ now: query === position }) },
        el("th", { scope: "row" }, label(query)),
        shown.map((key) => maskCell(key <= query))));
    show(byId("causal"), maskTable(shown.map(label), rows));
    show(byId("causal-note"), shown.length < total && `Shown: positions ${first} to ${shown.at(-1)} of ${total}.`);

    const real = range(Math.max(position + 1 - PADDED_POSITIONS, 0), position + 1);
    const pads = range(0, PADS);
    const row = (title, padded) =>
      el("tr", { class: classes({ now: padded }) },
        el("th", { scope: "row" }, title), real.map(() => maskCell(true)), pads.map(() => maskCell(!padded)));
    const columns = [...real.map(label), ...pads.map(() => el("i", {}, "padding"))];
    show(byId("padding"), maskTable(columns, [row("this one", true), row("a longer one", false)]));
  };
}
