// One attention map, and the pickers for its kind, layer and head.

const KIND_NAMES = { timing: "when it is heard", cross: "cross-attention", self: "self-attention" };
// The pickers' places. They outlast a change of sentence, since all sentences have the same layers and heads.
const pickers = {};

const meanOf = (heads) => (row, column) => sum(heads.map((weight) => weight(row, column))) / heads.length;

/** Base64 of little-endian 16-bit fractions, as a function of the index. */
function unpack(packed) {
  const bytes = atob(packed);
  return (i) => (bytes.charCodeAt(2 * i) + 256 * bytes.charCodeAt(2 * i + 1)) / 65535;
}

/** For the mean of the recorded heads and then for each, a function from row and column to a weight. */
function headWeights(trace, layer, kind) {
  const [rows, columns, at] = [trace.decoderInput.length, trace.source.length, unpack(layer[kind])];
  const triangle = (n) => (n * (n + 1)) / 2;
  const heads = trace.heads.map((_, head) => (kind === "cross"
    ? (row, column) => at((head * rows + row) * columns + column)
    : (row, column) => (column > row ? 0 : at(head * triangle(rows) + triangle(row) + column))));
  return heads.length > 1 ? [meanOf(heads), ...heads] : heads;
}

/** The weights of the recorded heads that follow the speech in time. A text model has none. */
function timingWeights(trace) {
  return trace.layers.flatMap((layer) => {
    const own = trace.alignment_heads.filter(([index, head]) => index === layer.index && trace.heads.includes(head));
    const weights = own.length ? headWeights(trace, layer, "cross").slice(-trace.heads.length) : [];
    return own.map(([, head]) => weights[trace.heads.indexOf(head)]);
  });
}

/** A position in the prompt writes nothing, because the next token is given. */
function positionLabels({ decoderInput, sequence, firstPosition }) {
  return decoderInput.map((reads, at) => ({ reads, writes: at >= firstPosition ? sequence[at + 1] : null }));
}

function recordedWords({ layers, heads, stack }) {
  if (layers.length === stack.layers && heads.length === stack.attention.heads) return "";
  return `This trace holds ${layers.length} of the ${counted(stack.layers, "layer")} and ${heads.length} of the
    ${counted(stack.attention.heads, "head")}. The options --layers and --heads choose them.`;
}

function attentionStage(trace) {
  const { layers, heads, source, decoderInput } = trace;
  const timing = timingWeights(trace);
  const kinds = [timing.length && "timing", source.length && "cross", "self"].filter(Boolean);
  const headNames = heads.length > 1 ? ["mean", ...heads] : heads;
  const kind = () => kinds[pickers.kind];
  const columns = () => (kind() === "self" ? decoderInput : source);
  let position, weights, paintMap;
  let picked = {}; // the row and column that the reader chose

  const picker = (name, labels, first, refresh) =>
    radioGroup(byId(`${name}-picker`), name, labels, (pickers[name] ??= first), (i) => {
      pickers[name] = i;
      refresh();
      showMap();
    });
  const kindFaces = picker("kind", kinds, 0, buildMap);
  kindFaces.forEach((face, i) => show(face, KIND_NAMES[kinds[i]]));
  const layerFaces = picker("layer", layers.map(({ index }) => index), layers.length - 1, showHeads);
  const headFaces = picker("head", headNames, 0, () => {});

  function buildMap() {
    picked = { row: picked.row }; // the columns may be other ones now
    byId("layer-picker").hidden = byId("head-picker").hidden = kind() === "timing";
    const options = {
      causal: kind() === "self",
      padded: trace.audio_positions !== null && kind() !== "self" && source.at(-1).text === "padding",
      onPick: (cell) => (picked = cell),
    };
    paintMap = heatMap(byId("map"), positionLabels(trace), columns(), options);
    if (kind() !== "timing") showHeads();
  }
  function showHeads() {
    weights = headWeights(trace, layers[pickers.layer], kind());
    headFaces.forEach((face, i) => {
      const canvas = el("canvas");
      paintWeights(canvas, decoderInput.length, columns().length, weights[i]);
      show(face, canvas, String(headNames[i]));
    });
  }
  function showMap() {
    if (kind() === "timing") return paintMap(meanOf(timing), position, picked, `mean of ${counted(timing.length, "alignment head")}`);
    const name = headNames[pickers.head];
    const head = name === "mean" ? `mean of ${heads.length} heads` : `head ${name}`;
    paintMap(weights[pickers.head], position, picked, `layer ${layers[pickers.layer].index}, ${head}`);
  }
  show(byId("recorded-note"), recordedWords(trace));
  byId("timing-note").hidden = !timing.length;
  reveal(byId("layer-picker"), layerFaces[pickers.layer]);
  buildMap();

  return (state) => {
    [position, picked] = [state.position, {}];
    showMap();
  };
}
