// The decoder stack: its shapes, and each layer's pick.

const POSITION_WORDS = {
  RelativePositions: "Embeddings (positions enter as a bias in attention)",
  RotaryPositions: "Embeddings (positions enter by rotating Q and K)",
};

const shape = (...sizes) => el("code", {}, `[${sizes.join(", ")}]`);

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

function stackStage(trace) {
  show(byId("inside-title"), `Inside each of the ${counted(trace.stack.layers, "layer")}`);

  return ({ step, position }) => {
    showShapes(trace, position + 1);
    show(byId("layer-list"), trace.layers.map(({ index, picks }) => {
      const [{ token, probability }, chosen] = [picks[step], trace.steps[step].token];
      const agrees = token.id === chosen.id;
      return el("div", { class: classes({ agrees }) }, el("span", {}, `Layer ${index}`), tokenText(agrees ? chosen : token),
        el("span", { class: "bar", style: { "--share": probability } }, chance(probability)));
    }));
  };
}
