// The decoder stack: shapes, each layer's pick, and attention per layer and head.

const POSITION_WORDS = {
  RelativePositions: "Embeddings (positions enter as a bias in attention)",
  RotaryPositions: "Embeddings (positions enter by rotating Q and K)",
};

const shape = (...sizes) => el("code", {}, `[${sizes.join(", ")}]`);

/** Base64 of little-endian 16-bit fractions, as a function of the index. */
function unpack(packed) {
  const bytes = atob(packed);
  return (i) => (bytes.charCodeAt(2 * i) + 256 * bytes.charCodeAt(2 * i + 1)) / 65535;
}

/** For each kind of attention, a function from a head's place to its weights by row and column. */
function layerWeights(trace, layer) {
  const [rows, columns] = [trace.decoderInput.length, trace.source.length];
  const triangle = (n) => (n * (n + 1)) / 2;
  const [own, cross] = [unpack(layer.self), layer.cross && unpack(layer.cross)];
  return {
    self: (head) => (row, column) => (column > row ? 0 : own(head * triangle(rows) + triangle(row) + column)),
    cross: (head) => (row, column) => cross((head * rows + row) * columns + column),
  };
}

function showShapes(trace, n) {
  const { width, vocabulary, attention, feed_forward, norm, positions } = trace.stack;
  const { heads, key_heads, head_size } = attention;
  const m = trace.audio_positions ?? trace.source.length;
  show(byId("stack-in"), el("span", {}, POSITION_WORDS[positions] ?? "Embeddings + positions"), shape(n, width));
  show(byId("stack-out"), el("span", {}, `${norm.first ? "Norm, then output" : "Output"} head: logits`), shape(n, vocabulary));

  const part = (name) => el("tr", {}, el("th", { colspan: 2 }, name));
  const line = (name, ...sizes) => el("tr", {}, el("td", {}, name), el("td", {}, shape(...sizes)));
  const joined = line(norm.first ? "add to the input" : "add and norm", n, width);
  const attend = (keys, from) => [
    line("queries", heads, n, head_size),
    line(`keys, values${from}`, key_heads, keys, head_size),
    line("weights", heads, n, keys),
    joined.cloneNode(true),
  ];
  const first = norm.first ? "Norm, " : "";
  const titled = (name) => part(first ? first + name : name[0].toUpperCase() + name.slice(1));
  show(byId("inside"),
    titled("masked self-attention"), attend(n, ""),
    m > 0 && [titled("cross-attention"), attend(m, " (source)")],
    titled("feed-forward"), line("hidden", n, feed_forward.width), joined);
}

/** Radio buttons, so that arrow keys move between them. Returns each one's face. */
function radioGroup(box, name, labels, checked, choose) {
  const faces = labels.map(() => el("span"));
  show(box, labels.map((label, i) => {
    const input = el("input", { type: "radio", name, value: label });
    input.checked = i === checked;
    input.onchange = () => choose(i);
    return el("label", {}, input, faces[i]);
  }));
  return faces;
}

function stackStage(trace) {
  const { layers, heads, source, decoderInput } = trace;
  show(byId("inside-title"), `Inside each of the ${counted(trace.stack.layers, "layer")}`);
  byId("attention").hidden = !layers.length;
  byId("cross-map").hidden = !source.length;
  if (trace.audio_positions) byId("self-map").before(byId("cross-map")); // the one that shows time
  if (!layers.length) return ({ position }) => showShapes(trace, position + 1);

  let [layer, head, now] = [layers.length - 1, 0, null];
  const layerFaces = radioGroup(byId("layer-list"), "layer", layers.map(({ index }) => index), layer, (i) => {
    layer = i;
    showHeads();
    showMaps();
  });
  const headFaces = radioGroup(byId("head-list"), "head", heads, head, (i) => {
    head = i;
    showMaps();
  });
  // Sized for both maps side by side, or on a narrow screen, for the wider one alone.
  const fitsAlone = (byId("attention").clientWidth - 95) / Math.max(decoderInput.length, source.length);
  const cell = clamp(Math.floor(Math.min(640 / (decoderInput.length + source.length), fitsAlone)), 15, 28);
  const selfMap = heatMap(byId("self-map"), "Self-attention", decoderInput, decoderInput, true, cell);
  const crossMap = source.length && heatMap(byId("cross-map"), "Cross-attention", decoderInput, source, false, cell);

  let weights;
  function showHeads() {
    weights = layerWeights(trace, layers[layer]);
    headFaces.forEach((face, i) => {
      const canvas = el("canvas");
      if (source.length) paintWeights(canvas, decoderInput.length, source.length, weights.cross(i));
      else paintWeights(canvas, decoderInput.length, decoderInput.length, weights.self(i));
      show(face, canvas, `head ${heads[i]}`);
    });
  }
  function showMaps() {
    selfMap(weights.self(head), now.position);
    if (crossMap) crossMap(weights.cross(head), now.position);
  }
  showHeads();

  return (state) => {
    now = state;
    showShapes(trace, now.position + 1);
    layers.forEach(({ index, picks }, i) => {
      const [{ token, probability }, chosen] = [picks[now.step], trace.steps[now.step].token];
      const agrees = token.id === chosen.id;
      layerFaces[i].className = classes({ agrees });
      show(layerFaces[i], el("span", {}, `Layer ${index}`), tokenText(agrees ? chosen : token),
        el("span", { class: "bar", style: { "--share": probability } }, chance(probability)));
    });
    showMaps();
  };
}
