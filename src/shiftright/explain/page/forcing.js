// Teacher forcing: each true token's probability and loss, beside the model's own prediction.

function showForcing({ forced }) {
  const worst = Math.max(...forced.map(({ loss }) => loss), 1);
  const row = (step) =>
    el("tr", { class: classes({ missed: step.rank > 0 }) },
      el("td", { class: "text" }, tokenText(step.read)),
      el("th", { scope: "row" }, tokenText(step.label)),
      barCell(step.probability, chance(step.probability)),
      barCell(step.loss / worst, signed(step.loss, 3), { class: "loss" }),
      el("td", { class: "text" }, step.rank > 0
        ? [tokenText(step.prediction), el("small", {}, ` ${chance(step.prediction_probability)}`),
            el("small", { class: "wide" }, `; the true token is in place ${whole(step.rank + 1)}`)]
        : el("small", {}, "the same")));
  show(byId("forced"), headRow("reads", "true token", "probability", "loss", "the model would have said"), el("tbody", {}, forced.map(row)));

  const mean = sum(forced.map(({ loss }) => loss)) / forced.length;
  const right = forced.filter(({ rank }) => rank === 0).length;
  show(byId("forced-note"), "The mean loss, which training lowers, is ", el("b", {}, signed(mean, 3)),
    ` (perplexity ${Math.exp(mean).toFixed(2)}). The model's first choice is right at ${right} of ${counted(forced.length, "position")}.`);
}
