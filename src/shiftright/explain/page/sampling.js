// shiftright.sampling.probabilities, over a spectrum: all tokens best first, in groups of one score.

const TOP_P_TOLERANCE = 1e-6;

/**
 * The distribution after temperature, after top-k and after top-p. Each has `shares`, the
 * probability of each group, and `kept`, the number of tokens that are still in the draw.
 */
function samplingStages({ scores, counts }, { temperature, topK, topP }) {
  const greedy = temperature === 0;
  const weights = scores.map((score) => (greedy ? 1 : Math.exp((score - scores[0]) / temperature)));
  const stage = (kept) => {
    const masses = firstTokens(counts, kept).map((count, group) => count * weights[group]);
    const total = sum(masses);
    return { kept, shares: masses.map((mass) => mass / total) };
  };
  const tempered = stage(greedy ? 1 : sum(counts));
  const afterTopK = topK > 0 ? stage(Math.min(keptByTopK(scores, counts, topK), tempered.kept)) : tempered;
  const afterTopP = topP < 1 ? stage(keptByTopP(afterTopK, counts, topP)) : afterTopK;
  return { tempered, afterTopK, afterTopP };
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

/** The fewest best whose probabilities sum to at least p. */
function keptByTopP({ kept, shares }, counts, p) {
  const present = firstTokens(counts, kept);
  let missing = p - TOP_P_TOLERANCE;
  let before = 0;
  for (const [group, share] of shares.entries()) {
    if (share >= missing) return before + Math.max(Math.ceil((missing / share) * present[group]), 1);
    missing -= share;
    before += present[group];
  }
  return kept;
}

/** The group that holds the token of this rank. */
function groupOfRank(counts, rank) {
  return counts.findIndex((count) => (rank -= count) < 0);
}
