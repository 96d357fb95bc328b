// Chooses the 4-bit codes of a weight. As in GPTQ (Frantar et al., 2022), each channel's rounding
// error is made up for by the channels after it, as far as sample inputs say that they move together.
//
// With u_j as channel j's value in every sample, a row's errors e so far shift its outputs by
// s = Σ e_j u_j. The channels from j on can best undo that, at the price of their own squared
// change, if channel j moves by -k_j · s, with k_j = (I + Σ_{i ≥ j} u_i u_iᵀ)⁻¹ u_j.
// So the work grows with the number of samples, and no matrix of channels by channels is needed.

// Every k_j, from the last to the first, by Sherman and Morrison's update of the inverse.
void find_corrections(const float* samples, int depth, int count, float* scratch, float* corrections) {
  float *inverse = scratch, *product = inverse + size_t(count) * count;
  for (int i = 0; i < count * count; ++i) inverse[i] = i % (count + 1) == 0;
  __builtin_memcpy(product, samples + size_t(depth - 1) * count, count * sizeof(float));
  for (int j = depth - 1; j >= 0; --j) {
    const float *u = samples + size_t(j) * count, *next = j ? u - count : u;
    float* k = corrections + size_t(j) * count;
    const float length = dot(u, reinterpret_cast<char*>(product), Element::float32, count);
    widen(reinterpret_cast<char*>(product), Element::float32, count, 1 / (1 + max(length, 0.f)), k);
    for (int i = 0; i < count; ++i) {
      float* row = inverse + size_t(i) * count;
      const Floats factor = splat(-product[i]);
      product[i] = sum_over(count, [&](Floats sum, int at, int) {
        const Floats updated = fma(factor, load(k + at), load(row + at));
        store(row + at, updated);
        return fma(updated, load(next + at), sum);
      });
    }
  }
}

constexpr int kStripVectors = 2, kStripWidth = kStripVectors * kLanes;  // a weight's rows lie along the lanes
using StepValues = Floats[4][kStripVectors];

// Adds the last step's errors to the outputs' shifts, and returns in their place this step's corrections.
ALWAYS_INLINE void feed_back(const PanelRounding& p, int channel, float* shifts, StepValues& errors) {
  const size_t count = p.sample_count;
  const float *u = p.samples + max(channel - 4, 0) * count, *k = p.corrections + channel * count;
  StepValues sums = {};
  for (size_t i = 0; i < count; ++i)
    UNROLL for (int v = 0; v < kStripVectors; ++v) {
      Floats shift = load(shifts + i * kStripWidth + v * kLanes);
      UNROLL for (int c = 0; c < 4; ++c) shift = fma(errors[c][v], splat(u[c * count + i]), shift);
      store(shifts + i * kStripWidth + v * kLanes, shift);
      UNROLL for (int c = 0; c < 4; ++c) sums[c][v] = fma(shift, splat(k[c * count + i]), sums[c][v]);
    }
  __builtin_memcpy(errors, sums, sizeof sums);
}

// Returns the codes, and sets their levels.
ALWAYS_INLINE Ints nearest_levels(Floats x, Ints& levels) {
  Ints codes{};
  levels = codes + kMagnitudes[0];
  UNROLL for (int i = 1; i < 8; ++i) {
    const Ints beyond = abs(x) > (kMagnitudes[i - 1] + kMagnitudes[i]) / 2.f;
    codes -= beyond;
    levels += beyond & (kMagnitudes[i] - kMagnitudes[i - 1]);
  }
  levels = x < 0.f ? -levels : levels;
  return x < 0.f ? codes + 8 : codes;
}

void round_strip(const PanelRounding& p, int first) {
  float inverses[kStripWidth], block[kRotationBlock][kStripWidth];
  for (int i = 0; i < kStripWidth; ++i) {
    const float* row = p.rows + (first + i) * p.stride;
    const float squares = dot(row, reinterpret_cast<const char*>(row), Element::float32, p.depth);
    const float scale = __builtin_sqrtf(squares / p.depth) / kLevelDeviation;
    p.scales[first + i] = scale / kRotationBlock;
    inverses[i] = scale > 0 ? 1 / scale : 0;
  }
  __builtin_memset(p.scratch, 0, p.sample_count * kStripWidth * sizeof(float));
  StepValues errors = {};
  Ints sums[kStripVectors] = {};
  for (int channel = 0; channel < p.depth; channel += 4) {
    for (int i = 0; channel % kRotationBlock == 0 && i < kStripWidth; ++i)
      for (int c = 0; c < kRotationBlock; ++c) block[c][i] = p.rows[(first + i) * p.stride + channel + c];
    feed_back(p, channel, p.scratch, errors);
    const int step = channel / 4, line = step / (2 * kPackedRun) * kPackedRun + step % kPackedRun;
    UNROLL for (int v = 0; v < kStripVectors; ++v) {
      Ints packed{};
      UNROLL for (int c = 0; c < 4; ++c) {
        const Floats exact = load(block[channel % kRotationBlock + c] + v * kLanes) * load(inverses + v * kLanes);
        Floats target = exact - errors[c][v];
        UNROLL for (int before = 0; before < c; ++before) target -= errors[before][v] * p.overlaps[4 * (channel + c) + before];
        Ints levels;
        packed |= nearest_levels(target, levels) << 8 * c;
        sums[v] += levels;
        errors[c][v] = __builtin_convertvector(levels, Floats) - exact;
      }
      char* to = p.panel + (size_t(line) * kPanelWidth + first + v * kLanes) * 4;
      store(to, step & kPackedRun ? load<Ints>(to) | packed << 4 : packed);
    }
  }
  UNROLL for (int v = 0; v < kStripVectors; ++v) store(p.sums + first + v * kLanes, sums[v]);
}

void round_panel(const PanelRounding& p) {
  for (int first = 0; first < kPanelWidth; first += kStripWidth) round_strip(p, first);
}
