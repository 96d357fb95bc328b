// A sampled step's random number, on the line along which the sampler lays out the tokens.

function drawStage(trace) {
  const percent = (share) => `${100 * share}%`;

  return ({ step }) => {
    const { uniform, token, candidates } = trace.steps[step];
    byId("draw").hidden = uniform === null;
    if (uniform === null) return;
    const drawable = candidates.filter(({ interval }) => interval);
    const part = ({ token: own, interval: [from, to] }) =>
      el("span", {
        class: classes({ part: true, chosen: own.id === token.id }),
        title: `${tokenName(own)} (id ${own.id}): ${from.toFixed(3)} to ${to.toFixed(3)}`,
        style: { left: percent(from), width: percent(to - from) },
      }, el("bdi", { class: "token" }, tokenName(own)));
    const [from, to] = drawable.find((one) => one.token.id === token.id)?.interval ?? [uniform, uniform];
    const digits = clamp(Math.ceil(-Math.log10(to - from)) + 1, 3, 9); // enough to tell the ends apart
    const number = (value) => el("b", {}, value.toFixed(digits));
    const hasOthers = sum(drawable.map(({ interval: [start, end] }) => end - start)) < 0.9995;

    show(byId("draw-line"), drawable.map(part), el("span", { class: "pointer", style: { left: percent(uniform) } }));
    show(byId("draw-note"),
      "The sampler lays the tokens that are left along a line from 0 to 1, in the order of their ids and not of their " +
      "probabilities. Each is as wide as its probability after the last filter. The random number ", number(uniform),
      " falls between ", number(from), " and ", number(to), ", in the part of ", tokenText(token), ".",
      hasOthers && " The hatched stretches belong to tokens that the table does not list.");
  };
}
