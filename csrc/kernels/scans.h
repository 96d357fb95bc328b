// Passes over a row of logits, from which selection is built without sorting.

void group_maxima(const float* x, int size, int groups, float* out) {
  for (int i = 0; i < groups; i += kLanes) store(out + i, splat(-kInfinity));
  for (int start = 0; start < size; start += groups)
    for (int i = 0; i < min(groups, size - start); i += kLanes) store(out + i, max(load(x + start + i), load(out + i)));
}

int find_at_least(const float* x, int size, float threshold, int32_t* indices) {
  int count = 0;
  for (int i = 0; i < size; i += kLanes)
    for (unsigned lanes = at_least(load(x + i), splat(threshold)); lanes; lanes &= lanes - 1)
      indices[count++] = i + __builtin_ctz(lanes);
  return count;
}

double sum_exp(const float* x, int size, float top, float factor, float* terms) {
  constexpr int kRun = 32 * kLanes;  // short runs in float, their totals in double
  double total = 0;
  for (int start = 0; start < size; start += kRun) {
    Floats sum{};
    for (int i = start; i < min(start + kRun, size); i += kLanes) {
      const Floats term = exp((load(x + i) - top) * factor);
      if (terms) store(terms + i, term);
      sum += term;
    }
    total += sum_lanes(sum);
  }
  return total;
}
