// The beam search tree, a column per step.

const NODE = { width: 132, height: 24, across: 164, down: 30, top: 26 };
const STATUS_WORDS = {
  winner: "the result's path",
  kept: "kept",
  merged: "merged: it follows a better beam, and is not computed",
  pruned: "pruned",
  finished: "finished",
  stopped: "unfinished when the search ended",
  refused: "ends, but is pruned",
};
// How a search departs from plain beam search.
const METHOD_WORDS = {
  beam_draw: "Here the candidates are drawn at random, and temperature scales their numbers.",
  group: "Here groups of beams search apart. Each pays a penalty for a token that an earlier group took in the same step.",
  phrases: "Here the beam is shared out by how much of the required words each sequence holds, so a kept one may rank below a pruned one.",
  alternative: "Here each alternative is a search of its own, from another of the best tokens.",
  forced: "A forced token adds nothing to the sum.",
};

function pathTo(nodes, node) {
  return node.parent === null ? [node] : [...pathTo(nodes, nodes[node.parent]), node];
}

function treeStage(trace, goTo) {
  const nodes = trace.tree;
  const filled = [];
  const places = nodes.map(({ step, group }, i) => {
    const startsGroup = filled[step] && group !== nodes[i - 1].group;
    filled[step] = (filled[step] ?? 0) + (startsGroup ? 1.5 : 1);
    return { x: 4 + step * NODE.across, y: NODE.top + (filled[step] - 1) * NODE.down };
  });
  const [width, height] = [filled.length * NODE.across - 24, NODE.top + Math.max(...filled) * NODE.down];
  const kind = (node) => `${node.status} ${classes({ winner: node.winner, refused: node.reason, merged: isMerged(node) })}`;
  const edge = (node, i) => {
    const [from, to] = [places[node.parent], places[i]];
    const [x1, y1, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.y + NODE.height / 2];
    const middle = (x1 + to.x) / 2;
    return svg("path", { class: kind(node), d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${to.x} ${y2}` });
  };
  const merge = (node, i) => {
    const [x, y1, y2] = [places[i].x + NODE.width, places[i].y + NODE.height / 2, places[node.follows].y + NODE.height / 2];
    return svg("path", { class: "merge", d: `M${x} ${y1}C${x + 18} ${y1} ${x + 18} ${y2} ${x} ${y2}` });
  };
  const box = (node, i) =>
    el("div", {
      class: `node ${kind(node)}`,
      title: `${pathTo(nodes, node).map(({ token }) => token.text).join("")}: ${fateWords(trace, node)}`,
      style: { left: `${places[i].x}px`, top: `${places[i].y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` },
      onclick: () => goTo(node.step),
    }, el("bdi", { class: "token" }, tokenName(node.winner ? trace.steps[node.step].token : node.token)),
    el("small", {}, signed(node.score)),
    el("span", { class: "spoken" }, fateWords(trace, node)));
  const columns = filled.map((_, step) =>
    el("div", { class: "column", style: { left: `${step * NODE.across}px`, width: `${NODE.width + 8}px` } },
      `step ${step + 1}${step < trace.steps.length ? "" : ", past the result"}`));

  show(byId("tree"), el("div", { class: "canvas", style: { width: `${width}px`, height: `${height}px` } },
    columns, svg("svg", { width, height }, nodes.map((node, i) => node.parent !== null && edge(node, i)),
      nodes.map((node, i) => isMerged(node) && merge(node, i))), nodes.map(box)));
  const present = new Set(["winner", ...nodes.map((node) => (isMerged(node) ? "merged" : node.reason ? "refused" : node.status))]);
  show(byId("tree-legend"), Object.entries(STATUS_WORDS).map(([name, words]) =>
    present.has(name) && el("span", { class: `node ${name}` }, words)));
  const methods = new Set(trace.steps.map(({ method }) => method));
  const notes = Object.entries(METHOD_WORDS).filter(([method]) => methods.has(method)).map(([, words]) => words);
  if (trace.steps.some(({ candidates }) => isEdited(candidates))) notes.push("The numbers include this run's penalties and biases.");
  if (present.has("merged")) notes.push("A beam is merged if it ends in the same two tokens as a better one, or is far behind. It then takes that one's tokens at a fixed distance, and only holds its place.");
  show(byId("tree-note"), notes.join(" "));
  showEndings(trace);

  return ({ step }) => {
    columns.forEach((column, i) => column.classList.toggle("now", i === step));
    reveal(byId("tree"), columns[step], Math.min(NODE.across, (byId("tree").clientWidth - NODE.across) / 2));
  };
}
