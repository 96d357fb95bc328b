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

/** Builds a map of `cell`-pixel squares. Returns a function that takes the weights and the step's row. */
function heatMap(figure, name, rowTokens, columnTokens, causal, cell) {
  const canvas = el("canvas");
  const [band, cursor] = [el("div", { class: "band" }), el("div", { class: "cursor" })];
  const masked = svg("svg", { viewBox: `0 0 ${columnTokens.length} ${rowTokens.length}` },
    causal && svg("path", { d: `M1 0${"v1h1".repeat(rowTokens.length - 1)}V0z` }));
  const plot = el("div",
    { class: "plot", tabindex: 0, role: "application", "aria-label": `${name}. Arrow keys read the weights.` },
    canvas, masked, band, cursor);
  const rowLabels = rowTokens.map((token) => el("div", {}, tokenText(token)));
  const columnLabels = columnTokens.map((token) => el("div", {}, tokenText(token)));
  const grid = el("div",
    { class: "heat", style: { "--cell": `${cell}px`, "--rows": rowTokens.length, "--columns": columnTokens.length } },
    el("div", { class: "corner" }), el("div", { class: "columns" }, columnLabels), el("div", { class: "rows" }, rowLabels), plot);
  const box = el("div", { class: "scroll" }, grid);
  const readout = el("p", { class: "readout", "aria-live": "polite" });
  figure.append(box, readout);

  let weightAt, at;
  function point(row, column) {
    at = { row: clamp(row, 0, rowTokens.length - 1), column: clamp(column, 0, columnTokens.length - 1) };
    plot.style.setProperty("--row", at.row);
    plot.style.setProperty("--column", at.column);
    const value = causal && at.column > at.row ? "masked" : weightAt(at.row, at.column).toFixed(3);
    show(readout, tokenText(rowTokens[at.row]), " looks at ", tokenText(columnTokens[at.column]), ": ", el("b", {}, value));
  }
  function follow() {
    const margin = box.clientHeight / 2;
    box.scrollTop = plot.offsetTop + at.row * cell - margin;
    reveal(box, cursor, 100);
  }
  plot.onpointermove = plot.onpointerdown = (event) => {
    const { left, top } = plot.getBoundingClientRect();
    point(Math.floor((event.clientY - top) / cell), Math.floor((event.clientX - left) / cell));
  };
  plot.onkeydown = (event) => {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    point(at.row + move[0], at.column + move[1]);
    follow();
  };

  return (weight, position) => {
    weightAt = weight;
    paintWeights(canvas, rowTokens.length, columnTokens.length, weight);
    plot.style.setProperty("--now", position);
    rowLabels.forEach((label, row) => (label.className = classes({ now: row === position, later: row > position })));
    const weights = columnTokens.map((_, column) => weight(position, column));
    point(position, weights.indexOf(Math.max(...weights)));
    follow();
  };
}
