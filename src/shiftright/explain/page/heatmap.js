// A matrix of attention weights, with tokens on its axes.

/** One pixel per cell. Only opacity varies, so that the same picture suits light and dark. */
function paintWeights(canvas, rows, columns, weight) {
  Object.assign(canvas, { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      image.data.set([48, 126, 255, 255 * Math.sqrt(weight(row, column))], 4 * (row * columns + column));
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** The side of a cell in pixels: as large as lets the map fit its box, while labels stay legible. */
function cellSize(box, rows, columns) {
  const [labelsWide, labelsHigh] = [170, 90];
  const height = Math.min(innerHeight - 230, 700);
  return clamp(Math.floor(Math.min((box.clientWidth - labelsWide) / columns, (height - labelsHigh) / rows)), 14, 34);
}

/**
 * Fills a figure with a readout and a map. Each row `reads` a token and perhaps `writes` one.
 * If `padded`, the last column sums all the silence after a recording.
 * Returns a function that takes the weights, the step's row, the picked cell, and words for whose weights they are.
 */
function heatMap(figure, rows, columnTokens, { causal, padded, onPick }) {
  const cell = cellSize(figure, rows.length, columnTokens.length);
  const canvas = el("canvas");
  const [band, cursor] = [el("div", { class: "band" }), el("div", { class: "cursor" })];
  const masked = svg("svg", { viewBox: `0 0 ${columnTokens.length} ${rows.length}` },
    causal && svg("path", { d: `M1 0${"v1h1".repeat(rows.length - 1)}V0z` }));
  const plot = el("div",
    { class: "plot", tabindex: 0, role: "application", "aria-label": "Attention map. Arrow keys read the weights." },
    canvas, masked, band, cursor);
  const rowLabels = rows.map(({ reads, writes }) => el("div", {}, tokenText(reads), writes ? tokenText(writes) : el("span")));
  const rowAxis = el("div", { class: "rows" }, rowLabels);
  const grid = el("div",
    { class: "heat", style: { "--cell": `${cell}px`, "--rows": rows.length, "--columns": columnTokens.length } },
    el("div", { class: "corner" }, el("small", {}, "reads"), el("small", {}, "writes")),
    el("div", { class: "columns" }, columnTokens.map((token) => el("div", {}, tokenText(token)))),
    rowAxis, plot);
  const box = el("div", { class: "scroll" }, grid);
  const readout = el("p", { class: "readout", "aria-live": "polite" });
  show(figure, readout, box);

  let weightAt, whose, at, resting; // the readout goes back to `resting` when the pointer leaves
  function point(row, column) {
    at = { row: clamp(row, 0, rows.length - 1), column: clamp(column, 0, columnTokens.length - 1) };
    plot.style.setProperty("--row", at.row);
    plot.style.setProperty("--column", at.column);
    const { reads, writes } = rows[at.row];
    const value = causal && at.column > at.row ? "masked" : weightAt(at.row, at.column).toFixed(3);
    show(readout, "The position that reads ", tokenText(reads), writes ? [" and writes ", tokenText(writes)] : " in the prompt",
      " looks at ", tokenText(columnTokens[at.column]), ": ", el("b", {}, value), ` (${whose})`);
  }
  function follow() {
    box.scrollTop = at.row * cell - (box.clientHeight - plot.offsetTop) / 2;
    box.scrollLeft = at.column * cell - (box.clientWidth - rowAxis.offsetWidth) / 2;
  }
  function pick() {
    resting = at;
    onPick(at);
  }
  /** Padding stands for far more positions than any other column, so it would win by size alone. */
  function strongestColumn(row) {
    const weights = range(0, columnTokens.length - (padded ? 1 : 0)).map((column) => weightAt(row, column));
    return weights.indexOf(Math.max(...weights));
  }
  plot.onpointermove = (event) => {
    const { left, top } = plot.getBoundingClientRect();
    point(Math.floor((event.clientY - top) / cell), Math.floor((event.clientX - left) / cell));
  };
  plot.onpointerdown = (event) => {
    plot.onpointermove(event);
    pick();
  };
  plot.onpointerleave = () => point(resting.row, resting.column);
  plot.onkeydown = (event) => {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    point(at.row + move[0], at.column + move[1]);
    pick();
    follow();
  };

  return (weight, position, { row = position, column }, words) => {
    [weightAt, whose] = [weight, words];
    paintWeights(canvas, rows.length, columnTokens.length, weight);
    plot.style.setProperty("--now", position);
    rowLabels.forEach((label, i) => (label.className = classes({ now: i === position, later: i > position })));
    point(row, column ?? strongestColumn(row));
    resting = at;
    follow();
  };
}
