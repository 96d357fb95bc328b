// The output layer: logits, temperature, top-k, top-p and the choice, recomputed as sliders move.

const SLIDER_WORDS = {
  temperature: (value) => (value === 0 ? "0 (greedy)" : String(value)),
  topK: (value) => (value === 0 ? "off" : String(value)),
  topP: (value) => (value === 1 ? "off" : String(value)),
  minP: (value) => (value === 0 ? "off" : String(value)),
  typicalP: (value) => (value === 1 ? "off" : String(value)),
  epsilon: (value) => (value === 0 ? "off" : String(value)),
};
// The stage that each slider sets, and its heading. A run that has no use for the last three omits them.
const STAGES = {
  temperature: ["tempered", "softmax at T"],
  topK: ["afterTopK", "after top\u2011k"],
  topP: ["afterTopP", "after top\u2011p"],
  minP: ["afterMinP", "after min\u2011p"],
  typicalP: ["afterTypicalP", "after typical\u2011p"],
  epsilon: ["afterEpsilon", "after epsilon"],
};

/** A row per candidate and one for all other tokens, each with its probability at each stage. */
function outputRows(step, { counts }, stages) {
  const allowed = step.candidates.filter(({ rank }) => rank !== null);
  const groups = new Map(allowed.map((candidate) => [candidate, groupOfRank(counts, candidate.rank)]));
  const taken = new Set(groups.values());
  const rows = step.candidates.map((candidate) => ({
    ...candidate,
    stages: stages.map(({ present, shares }) => ({
      share: groups.has(candidate) ? shares[groups.get(candidate)] : 0,
      cut: !present[groups.get(candidate)],
    })),
  }));
  const others = {
    count: sum(counts) - allowed.length,
    stages: stages.map(({ present, shares }) => ({
      share: sum(shares.filter((_, group) => !taken.has(group))),
      cut: present.every((count, group) => !count || taken.has(group)),
    })),
  };
  return { rows, others };
}

/** Whether bans, penalties, biases, a grammar or a callback changed any of these scores. */
function isEdited(candidates) {
  return candidates.some(({ logit, score }) => score === null || Math.abs(score - logit) > 1e-4);
}

function showStageTable(step, { rows, others }, headings) {
  const logits = rows.map(({ logit }) => logit);
  const [low, high] = [Math.min(...logits), Math.max(...logits)];
  const edited = isEdited(rows);
  const cells = ({ stages }) =>
    stages.map(({ share, cut }) => barCell(share, cut ? "cut" : chance(share), { class: classes({ cut }), "data-p": share }));
  const row = (one) =>
    el("tr", { class: classes({ chosen: one.token.id === step.token.id }), "data-id": one.token.id },
      el("th", { scope: "row" }, tokenText(one.token)),
      barCell(0.05 + (0.95 * (one.logit - low)) / (high - low || 1), signed(one.logit), { class: "logit" }),
      edited && el("td", { class: "rule" }, one.score === null ? "banned" : signed(one.score)),
      cells(one));
  show(byId("stages"),
    headRow("token", "logit", ...(edited ? ["after rules"] : []), ...headings),
    el("tbody", {}, rows.map(row),
      el("tr", { id: "others" }, el("th", { scope: "row", colspan: edited ? 3 : 2 }, counted(others.count, "other token")), cells(others))));
}

/** What top-p sees: the bars after top-k, their running sum, the level p, and the cut. */
function showNucleus(step, { rows }, stages, topP) {
  const leading = rows.filter(({ rank }, place) => rank === place);
  const shares = leading.map((row) => row.stages[1].share);
  const bars = [...shares, Math.max(1 - sum(shares), 0)];
  const [left, top, width, height] = [34, 22, 396, 190];
  const slot = width / bars.length;
  const x = (place) => left + slot * place;
  const y = (share) => top + height * (1 - share);
  const points = bars.map((_, i) => [x(i + 0.5), y(sum(bars.slice(0, i + 1)))]);
  const { kept, present } = stages.at(-1);
  const reach = sum(step.counts.slice(0, present.findLastIndex(Boolean))) + present.findLast(Boolean);
  const cutAt = reach <= leading.length ? reach : leading.length + 0.5;
  const short = (text) => ([...text].length > 11 ? `${[...text].slice(0, 10).join("")}…` : text);
  const level = (share, name) => svg("line", { class: name, x1: left, x2: left + width, y1: y(share), y2: y(share) });

  show(byId("nucleus"), svg("svg", { viewBox: "0 0 440 280", role: "img", "aria-labelledby": "cut-note" },
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      level(share, "grid"),
      svg("text", { x: left - 5, y: y(share) + 4, "text-anchor": "end" }, String(share)),
    ]),
    bars.map((share, i) => [
      svg("rect", {
        class: classes({ cut: leading[i] ? leading[i].stages.at(-1).cut : i >= reach, chosen: leading[i]?.token.id === step.token.id }),
        x: x(i + 0.14), y: y(share), width: slot * 0.72, height: height * share,
      }),
      svg("text", { class: "tick", "text-anchor": "end", transform: `translate(${x(i + 0.6)} ${y(0) + 12}) rotate(-45)` },
        leading[i] ? short(tokenName(leading[i].token)) : "all others"),
    ]),
    topP < 1 && [
      level(topP, "level"),
      svg("text", { class: "level", x: left + 2, y: y(topP) - 5 }, `p = ${topP}`),
    ],
    svg("polyline", { points: points.join(" ") }),
    points.map(([cx, cy]) => svg("circle", { cx, cy, r: 3 })),
    reach < sum(step.counts) && [
      svg("line", { id: "cut", class: "knife", x1: x(cutAt), x2: x(cutAt), y1: top - 6, y2: y(0) }),
      svg("text", { class: "knife", x: x(cutAt), y: top - 10, "text-anchor": "middle" }, "cut"),
    ]));

  const all = sum(step.counts);
  const held = sum(present.map((count, group) => (count / step.counts[group]) * stages[0].shares[group]));
  const about = kept > 256 && kept !== stages[1].kept ? "About " : "";
  show(byId("cut-note"), "The line is the running sum of the bars, after temperature and top-k. It decides the top-p cut, and not the draw. ",
    el("b", { id: "kept", "data-count": kept }, kept === all ? `All ${counted(all, "token")}` : about + counted(kept, "token")),
    kept === all ? " can be drawn." : ` can be drawn, with ${chance(held)} of the softmax at T.`);
}

function choiceWords(trace, step) {
  const { rank } = step.candidates.find(({ token }) => token.id === step.token.id);
  const name = tokenText(step.token);
  const own = `Its probability at temperature 1, before any filter, is ${chance(Math.exp(step.logprob))}`;
  const place = rank ? `, in place ${whole(rank + 1)}${isEdited(step.candidates) ? " after the rules" : ""}. ` : ". ";
  const whatIf = "The sliders show what sampling would have to choose from.";
  return {
    greedy: [`Greedy decoding took the best token${isEdited(step.candidates) ? " after the rules" : ""}, `, name, `. ${own}. ${whatIf}`],
    draw: [`The random number ${step.uniform?.toFixed(3)} drew `, name, `. ${own}${place}The sliders start at this run's settings, and moving them does not draw again.`],
    beam: ["The winning beam went on with ", name, `. ${own}${place}Beams are ranked by whole sequences, so this need not be the best token. ${whatIf}`],
    forced: ["The options forced ", name, ` here, whatever the logits say. ${own}.`],
    beam_draw: ["The winning beam went on with ", name, `. ${own}${place}The candidates were drawn at random from all beams together, and the filters left each beam at least two tokens.`],
    group: ["The winning beam went on with ", name, `. ${own}${place}A group of beams also pays for the tokens that earlier groups took. The tree's scores hold that penalty, and these bars do not.`],
    phrases: ["The winning beam went on with ", name, `. ${own}${place}The search also tries the required words at every step, and lets no beam end without them. The tree shows that, and these bars do not.`],
    alternative: ["Each alternative starts here with another of the best tokens, and the best whole output took ", name, `. ${own}${place}`],
  }[step.method];
}

let sliderSettings; // they outlast a change of sentence

function outputStage(trace) {
  const settings = (sliderSettings ??= { ...trace.sampling });
  const names = Object.keys(settings);
  let index = 0;

  function draw() {
    const histogram = trace.histograms[index];
    const step = { ...trace.steps[index], counts: histogram.counts };
    const all = samplingStages(histogram, settings);
    const stages = names.map((name) => all[STAGES[name][0]]);
    const table = outputRows(step, histogram, stages);
    showStageTable(step, table, names.map((name) => STAGES[name][1]));
    showNucleus(step, table, stages, settings.topP);
    show(byId("chosen"), choiceWords(trace, step));
    for (const name of names) {
      const words = SLIDER_WORDS[name];
      show(byId(`${name}-value`), words(settings[name]));
      byId(name).setAttribute("aria-valuetext", words(settings[name]));
    }
  }
  function reset() {
    Object.assign(settings, trace.sampling);
    for (const name of names) byId(name).value = settings[name];
    draw();
  }
  for (const name of names) {
    const slider = byId(name);
    slider.parentNode.hidden = false;
    slider.max = Math.max(slider.max, trace.sampling[name]);
    slider.value = settings[name];
    slider.oninput = () => {
      settings[name] = slider.valueAsNumber;
      draw();
    };
  }
  byId("reset").onclick = reset;
  for (const name of ["minP", "typicalP", "epsilon"]) byId(`${name}-words`).hidden = !(name in settings);
  byId("rules-words").hidden = !trace.steps.some(({ candidates }) => isEdited(candidates));

  return ({ step }) => {
    index = step;
    draw();
  };
}
