// shiftright.sampling.probabilities, over a histogram: all tokens best first, in groups of one score.

const TOP_P_TOLERANCE = 1e-6;

/**
 * The distribution after temperature and after each filter. Each has, per group, the number of
 * tokens `present` in the draw and their `shares` of probability. `kept` counts them all.
 */
function samplingStages({ scores, counts }, { temperature, topK, topP, minP = 0, typicalP = 1, epsilon = 0 }) {
  const greedy = temperature === 0;
  const weights = scores.map((score) => (greedy ? 1 : Math.exp((score - scores[0]) / temperature)));
  const stage = (present) => {
    const masses = present.map((count, group) => count * weights[group]);
    const total = sum(masses);
    return { present, kept: sum(present), shares: masses.map((mass) => mass / total) };
  };
  const groups = [...scores.keys()];
  const tempered = stage(greedy ? firstTokens(counts, 1) : counts);
  const afterTopK = topK > 0 ? stage(firstTokens(tempered.present, keptByTopK(scores, counts, topK))) : tempered;
  const afterTopP = topP < 1 ? stage(fewestThatReach(topP, afterTopK, groups)) : afterTopK;
  const afterMinP = stage(afterTopP.present.map((count, group) => (weights[group] >= minP ? count : 0)));
  // A token's surprise is nearest to the entropy where its score is nearest to the expected one.
  const expected = sum(afterMinP.shares.map((share, group) => share * scores[group]));
  const nearest = [...groups].sort((a, b) => Math.abs(scores[a] - expected) - Math.abs(scores[b] - expected));
  const afterTypicalP = typicalP < 1 ? stage(fewestThatReach(typicalP, afterMinP, nearest)) : afterMinP;
  const best = afterTypicalP.present.findIndex((count) => count > 0);
  const isLikely = (count, group) => group === best || afterTypicalP.shares[group] >= epsilon * count;
  const afterEpsilon = stage(afterTypicalP.present.map((count, group) => (isLikely(count, group) ? count : 0)));
  return { tempered, afterTopK, afterTopP, afterMinP, afterTypicalP, afterEpsilon };
}

/** How many of each group are among the best `kept` tokens. */
function firstTokens(counts, kept) {
  return counts.map((count) => {
    const taken = Math.min(count, kept);
    kept -= taken;
    return taken;
  });
}

/** The k best, and every tie with the last of them. */
function keptByTopK(scores, counts, k) {
  let kept = 0;
  for (let group = 0; group < counts.length && (kept < k || scores[group] === scores[group - 1]); group++) {
    kept += kept < k ? Math.min(counts[group], k - kept) : counts[group];
  }
  return kept;
}

/** Per group, the fewest tokens whose probabilities sum to at least p, taken in this order. */
function fewestThatReach(p, { present, shares }, order) {
  const taken = present.map(() => 0);
  let missing = p - TOP_P_TOLERANCE;
  for (const group of order.filter((group) => present[group])) {
    const needed = Math.max(Math.ceil((missing / shares[group]) * present[group]), 1);
    taken[group] = Math.min(needed, present[group]);
    if ((missing -= shares[group]) <= 0) break;
  }
  return taken;
}

/** The group that holds the token of this rank. */
function groupOfRank(counts, rank) {
  return counts.findIndex((count) => (rank -= count) < 0);
}
