// How the sequences of a beam search ended: which finished, which were pruned, and when the search stopped.

const MOST_PRUNED_ENDS = 5;

const finalScore = (trace, node) => node.final_score ?? node.score / (node.step + 1) ** trace.length_penalty;
const placeInStep = ({ tree }, node) => tree.indexOf(node) - tree.findIndex(({ step, group }) => step === node.step && group === node.group) + 1;

const isMerged = (node) => Number.isInteger(node.follows);

function fateWords(trace, node) {
  if (isMerged(node)) return STATUS_WORDS.merged;
  if (!node.reason) return node.winner && node.status === "finished" ? "the result" : STATUS_WORDS[node.status];
  if (trace.steps.some(({ method }) => method === "phrases")) return "pruned, as it could not beat the ends that hold the required words";
  return node.reason === "ranked_low"
    ? `pruned: it was in place ${placeInStep(trace, node)} of step ${node.step + 1}, and only a step's best ${trace.beams} may finish`
    : `pruned: ${trace.beams} with a better score had finished`;
}

/** The best of the pruned ends that outscore a node which was not pruned, and so call for a reason. */
function surprisingEnds(trace) {
  const others = trace.tree.filter(({ status }) => status !== "pruned");
  const outscores = (end) => (other) =>
    other.status === "finished"
      ? end.score > other.score || finalScore(trace, end) > other.final_score
      : end.step === other.step && end.score > other.score;
  const ends = trace.tree.filter((node) => node.reason && others.some(outscores(node)));
  return ends.sort((a, b) => finalScore(trace, b) - finalScore(trace, a)).slice(0, MOST_PRUNED_ENDS);
}

function outlastWords(trace) {
  const searched = trace.tree.at(-1).step + 1;
  if (trace.isCut || searched <= trace.steps.length) return "";
  const until = trace.early_stopping === true ? "" : ", and no running sequence is expected to beat the worst of them";
  return `The result ended at step ${trace.steps.length}, and the search went on to step ${searched}, because a longer sequence
    might still have scored better. A search stops at the length limit, or once ${trace.beams} sequences have finished${until}.`;
}

function showEndings(trace) {
  const ends = [...trace.tree.filter(({ status }) => status === "finished"), ...surprisingEnds(trace)];
  ends.sort((a, b) => finalScore(trace, b) - finalScore(trace, a) || b.winner - a.winner);
  show(byId("finished"), headRow("hypothesis", "log-prob", "tokens", "score"), el("tbody", {}, ends.map((end) =>
    el("tr", { class: classes({ chosen: end.winner, refused: end.reason }) },
      el("th", { scope: "row" }, el("bdi", {}, end.text.trim() || el("small", {}, "(no text)")),
        end.reason && el("small", { class: "fate" }, fateWords(trace, end))),
      [signed(end.score, 3), String(end.step + 1), signed(finalScore(trace, end), 3)].map((text) => el("td", {}, text))))));

  const best = ends.find(({ status }) => status === "finished");
  show(byId("finished-note"),
    "score = log-prob ÷ tokens", el("sup", {}, String(trace.length_penalty)),
    ". The power is length_penalty. Without it short outputs would win, since every token lowers the sum. " +
    "So an end with a higher number in the tree can lose to a longer one.",
    !trace.isWhole && !trace.isCut && !best.winner && " The star marks the attempt that is shown. The checks passed over those above it.");
  const outlast = outlastWords(trace);
  show(byId("outlast-note"), outlast).hidden = !outlast;
}
