// Passes over a row of logits, from which selection is built without sorting.

constexpr int kScanVectors = 4, kScanFloats = kScanVectors * kLanes;
static_assert(kScanBlock % kScanFloats == 0);

float block_maxima(const float* x, int size, float* out) {
  Floats overall = splat(-kInfinity);
  for (int i = 0; i < size; i += kScanBlock) {
    Floats top = load(x + i);
    UNROLL for (int v = kLanes; v < kScanBlock; v += kLanes) top = max(top, load(x + i + v));
    overall = max(overall, top);
    *out++ = max_lanes(top);
  }
  return max_lanes(overall);
}

void keep_allowed(float* x, int size, const uint8_t* bits) {
  const Ints own_bit = 1 << lane_numbers(kEachLane);
  for (int i = 0; i < size; i += 16) {
    const int word = bits[i / 8] | bits[i / 8 + 1] << 8;
    UNROLL for (int v = 0; v < 16; v += kLanes) store(x + i + v, (own_bit & word >> v) != 0 ? load(x + i + v) : splat(-kInfinity));
  }
}

int find_at_least(const float* x, int size, float threshold, int32_t* indices) {
  int count = 0;
  for (int i = 0; i < size; i += kScanFloats) {
    Floats top = load(x + i);
    UNROLL for (int v = 1; v < kScanVectors; ++v) top = max(top, load(x + i + v * kLanes));
    if (!at_least(top, splat(threshold))) continue;
    uint64_t found = 0;
    UNROLL for (int v = 0; v < kScanFloats; v += kLanes) found |= uint64_t{at_least(load(x + i + v), splat(threshold))} << v;
    for (; found; found &= found - 1) indices[count++] = i + __builtin_ctzll(found);
  }
  return count;
}

double sum_exp(const float* x, int size, float top, float factor, float* terms) {
  constexpr int kRun = 16 * kScanFloats;  // short runs in float, their totals in double
  double total = 0;
  for (int start = 0; start < size; start += kRun) {
    Floats sum{};
    for (int i = start; i < min(start + kRun, size); i += kScanFloats) {
      Floats block[kScanVectors];
      UNROLL for (int v = 0; v < kScanVectors; ++v) block[v] = (load(x + i + v * kLanes) - top) * factor;
      exponentiate(block);
      if (terms)
        UNROLL for (int v = 0; v < kScanVectors; ++v) store(terms + i + v * kLanes, block[v]);
      sum += (block[0] + block[1]) + (block[2] + block[3]);
    }
    total += sum_lanes(sum);
  }
  return total;
}
