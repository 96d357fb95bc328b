// One attention map, and the pickers for its kind, layer and head.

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
  const mean = (row, column) => heads.reduce((total, weight) => total + weight(row, column), 0) / heads.length;
  return heads.length > 1 ? [mean, ...heads] : heads;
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
  const kinds = source.length ? ["cross", "self"] : ["self"];
  const headNames = heads.length > 1 ? ["mean", ...heads] : heads;
  const chosen = { kind: 0, layer: layers.length - 1, head: 0 };
  const columns = () => (kinds[chosen.kind] === "cross" ? source : decoderInput);
  let position, weights, paintMap;

  const picker = (name, labels, refresh) =>
    radioGroup(byId(`${name}-picker`), name, labels, chosen[name], (i) => {
      chosen[name] = i;
      refresh();
      showMap();
    });
  const kindFaces = picker("kind", kinds, buildMap);
  kindFaces.forEach((face, i) => show(face, kinds[i] === "cross" ? "cross-attention" : "self-attention"));
  const layerFaces = picker("layer", layers.map(({ index }) => index), showHeads);
  const headFaces = picker("head", headNames, () => {});

  function buildMap() {
    paintMap = heatMap(byId("map"), positionLabels(trace), columns(), kinds[chosen.kind] === "self");
    showHeads();
  }
  function showHeads() {
    weights = headWeights(trace, layers[chosen.layer], kinds[chosen.kind]);
    headFaces.forEach((face, i) => {
      const canvas = el("canvas");
      paintWeights(canvas, decoderInput.length, columns().length, weights[i]);
      show(face, canvas, String(headNames[i]));
    });
  }
  function showMap() {
    const name = headNames[chosen.head];
    const head = name === "mean" ? `mean of ${heads.length} heads` : `head ${name}`;
    paintMap(weights[chosen.head], position, `layer ${layers[chosen.layer].index}, ${head}`);
  }
  show(byId("recorded-note"), recordedWords(trace));
  reveal(byId("layer-picker"), layerFaces[chosen.layer]);
  buildMap();

  return (state) => {
    position = state.position;
    showMap();
  };
}
