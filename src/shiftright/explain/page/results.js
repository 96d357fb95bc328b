// Views of whole outputs: word alignments, and the four ways to decode.

function showAlignments({ alignments, stack }) {
  const [first, last] = [Math.floor(stack.layers / 2), stack.layers - 1];
  show(byId("alignment-note"), `The number is that word's share of the attention on the input's words, in the rows that write
    the output word. It is the mean of all ${counted(stack.attention.heads, "head")} in ${first < last ? `layers ${first} to ${last}` : `layer ${last}`},
    and leaves out the task's prefix and the end token, so it differs from the weight in any one map.`);
  show(byId("alignments"), alignments.map(({ source, target, weight }) =>
    el("span", { class: "card link" },
      el("bdi", { class: "word" }, target), el("small", {}, `↑ ${weight.toFixed(2)}`), el("bdi", {}, source))));
}

function showComparisons({ comparisons }) {
  const shaded = (token, logprob) =>
    el("bdi", { class: "token", title: `probability ${chance(Math.exp(logprob))}`, style: { "--surprise": 1 - Math.exp(logprob) } }, tokenName(token));
  const matters = ([name, value]) => !({ num_beams: 1, do_sample: false, top_k: 0, top_p: 1 }[name] === value);

  show(byId("comparisons"), comparisons.map(({ name, options, result, tokens, refusal }) =>
    el("article", {},
      el("h3", {}, name),
      el("p", { class: "note options" }, Object.entries(options).filter(matters).map((pair) => pair.join("\u00a0=\u00a0")).join(", ") || "always the best token"),
      result
        ? [
            el("p", { class: "said", dir: "auto" }, result.text),
            el("p", { class: "shaded" }, tokens.map((token, i) => shaded(token, result.logprobs[i]))),
            el("p", { class: "note" }, `log-prob ${signed(sum(result.logprobs))} over ${counted(tokens.length, "token")}`),
          ]
        : el("p", {}, refusal))));
}
