// Rows of activations times one packed panel of a weight.

// The part of a panel that every row reads before the next part is touched: it stays in cache.
constexpr int kChunkSteps = 512;

// Scales, bias, activation, gate and residual for the finished sums of some rows.
template <bool kQuantized, Activation kActivation, bool kGated>
void finish_rows(const PanelProduct& product, int first_row, int rows, const float* sums) {
  const PanelProduct p = product;  // a copy, which the stores cannot alias
  Floats bias[kTileVectors], scales[kTileVectors];
  Ints excess[kTileVectors];  // what the activations' offset added to each sum
  UNROLL for (int v = 0; v < kTileVectors; ++v) {
    bias[v] = load(p.bias + v * kLanes);
    if (kQuantized) scales[v] = load(p.scales + v * kLanes);
    if (kQuantized) excess[v] = load<Ints>(p.sums + v * kLanes) * kActivationOffset;
  }
  for (int row = first_row; row < first_row + rows; ++row, sums += kPanelWidth) {
    Floats y[kTileVectors];
    UNROLL for (int v = 0; v < kTileVectors; ++v) {
      if constexpr (kQuantized) {
        const Floats exact = __builtin_convertvector(load<Ints>(sums + v * kLanes) - excess[v], Floats);
        y[v] = fma(exact, scales[v] * p.x_scales[row], bias[v]);
      } else {
        y[v] = load(sums + v * kLanes) + bias[v];
      }
    }
    UNROLL for (int v = 0; v < (kGated ? kTileVectors / 2 : kTileVectors); ++v) {
      const size_t at = row * p.out_stride + v * kLanes;
      y[v] = activate(y[v], kActivation);
      if (kGated) y[v] *= y[v + kTileVectors / 2];
      store(p.out + at, p.residual ? y[v] + load(p.residual + at) : y[v]);
    }
  }
}

template <bool kQuantized>
auto finisher(const PanelProduct& p) {
  void (*finish)(const PanelProduct&, int, int, const float*);
  with_count<int(Activation::silu) + 1>(int(p.activation) + 1, [&]<int kNumber>() {
    constexpr Activation kActivation = Activation(kNumber - 1);
    finish = p.gated ? finish_rows<kQuantized, kActivation, true> : finish_rows<kQuantized, kActivation, false>;
  });
  return finish;
}

// Claims the output's cache lines while the sums are still being computed.
inline void prefetch_outputs(const PanelProduct& p, int first_row, int rows) {
  for (int row = first_row; row < first_row + rows; ++row)
    for (int c = 0; c < (p.gated ? kPanelWidth / 2 : kPanelWidth); c += kCacheLine / sizeof(float)) {
      __builtin_prefetch(p.out + row * p.out_stride + c, 1);
      if (p.residual) __builtin_prefetch(p.residual + row * p.out_stride + c);
    }
}

// How 4-bit weights become bytes: each tile unpacks them for itself, or a chunk is unpacked for all.
enum class Unpacking { none, by_tile, by_chunk };

template <class S, Unpacking kUnpacking = Unpacking::none>
void multiply_panel(const PanelProduct& p) {
  constexpr bool kByTile = kUnpacking == Unpacking::by_tile, kByChunk = kUnpacking == Unpacking::by_chunk;
  constexpr int kStepBytes = kTileVectors * S::kVectorBytes / (kByTile || kByChunk ? 2 : 1);
  constexpr int kBlockSteps = max(S::kBlockSteps, kByTile || kByChunk ? 2 * kPackedRun : 1);
  constexpr int kStepLines = (kStepBytes + kCacheLine - 1) / kCacheLine;
  constexpr int kStreamDistance = 4096;
  alignas(kCacheLine) float partial[kMaxPanelRows * kPanelWidth];
  alignas(kCacheLine) char unpacked[kByChunk ? kChunkSteps * kPanelWidth * 4 : 1];

  const auto finish = finisher<S::kDepth == 4>(p);
  const int steps = p.depth / S::kDepth;
  const int tiles = (p.rows + S::kRows - 1) / S::kRows;
  const int chunks = (steps + kChunkSteps - 1) / kChunkSteps;
  const int chunk_steps = (steps / kBlockSteps + chunks - 1) / chunks * kBlockSteps;
  const int share = (kStepBytes + tiles - 1) / tiles;

  for (int first = 0; first < steps; first += chunk_steps) {
    const int count = min(chunk_steps, steps - first);
    const char *stored = p.panel + size_t(first) * kStepBytes, *w = kByChunk ? unpacked : stored;
    if constexpr (kByChunk) unpack_steps(stored, count, unpacked);
    for (int tile = 0, row = 0; tile < tiles; ++tile) {
      const int rows = (p.rows - row + tiles - tile - 1) / (tiles - tile);  // tiles of even height
      const char* x = p.x + row * p.x_stride + first * S::kInputBytes;
      float* sums = chunks > 1 ? partial + row * kPanelWidth : partial;
      // Each tile fetches its share of the next chunk, so that memory and arithmetic overlap.
      const Prefetch ahead{tiles == 1 ? stored + kStreamDistance : stored + count * (kStepBytes + tile * share), share};
      if (first + count == steps) prefetch_outputs(p, row, rows);
      with_count<S::kRows>(rows, [&]<int kRows>() {
#ifdef SHORT_SUMS
        if constexpr (S::kBlockSteps > 1) multiply_short_tile<kRows, kByTile>(x, p.x_stride, w, count, first > 0, ahead, sums);
#else
        if constexpr (kByTile) multiply_packed_tile<kRows>(x, p.x_stride, w, count, first > 0, ahead, sums);
#endif
        else if (share <= kCacheLine) multiply_tile<S, kRows, 1>(x, p.x_stride, w, count, first > 0, ahead, sums);
        else multiply_tile<S, kRows, kStepLines>(x, p.x_stride, w, count, first > 0, ahead, sums);
      });
      if (first + count == steps) finish(p, row, rows, sums);
      row += rows;
    }
  }
}

// One row at a time, over its non-zero steps only.
template <Element kElement>
void multiply_sparse(const PanelProduct& p) {
  using S = Step<kElement>;
  constexpr int kStepBytes = kTileVectors * S::kVectorBytes;
  const auto finish = finisher<kElement == Element::int8>(p);
  const size_t panel_bytes = size_t(p.depth / S::kDepth) * kStepBytes;
  // The next panel will be needed at the same steps. A few rows fetch just those; many rows
  // need most of it, and fetch it from end to end.
  const bool few_rows = p.rows < 16;
  const char *ahead = p.panel + panel_bytes, *ahead_end = ahead + panel_bytes;

  for (int row = 0; row < p.rows; ++row) {
    const char* x = p.x + row * p.x_stride;
    const int32_t* steps = p.nonzero + row * (p.x_stride / 4);
    typename S::Vector sums[kTileVectors] = {};
    prefetch_outputs(p, row, 1);
    for (int i = 1, count = steps[0]; i <= count; ++i) {
      const char* w = p.panel + size_t(steps[i]) * kStepBytes;
      if (few_rows) {
        for (int at = 0; at < kStepBytes; at += kCacheLine) __builtin_prefetch(w + panel_bytes + at, 0, 2);
      } else if (ahead < ahead_end) {
        __builtin_prefetch(ahead, 0, 2);
        ahead += kCacheLine;
      }
      const auto input = S::input(x + 4 * steps[i]);
      UNROLL for (int v = 0; v < kTileVectors; ++v) sums[v] = S::multiply_add(sums[v], input, S::weight(w + v * S::kVectorBytes));
    }
    float finished[kPanelWidth];
    UNROLL for (int v = 0; v < kTileVectors; ++v) store(finished + v * kLanes, sums[v]);
    finish(p, row, 1, finished);
  }
}

int find_nonzero(const char* x, int words, int32_t* indices) {
  int count = 0;
  for (int first = 0; first < words; first += 64) {
    uint64_t found = 0;
    UNROLL for (int v = 0; v < 64; v += kLanes) {
      const Ints word = load<Ints>(x + 4 * (first + v), words - first - v);
      found |= uint64_t{at_least(word != 0 ? splat(1) : Floats{}, splat(1))} << v;
    }
    for (; found; found &= found - 1) indices[count++] = first + __builtin_ctzll(found);
  }
  return count;
}

void multiply(const PanelProduct& p) {
#ifdef SHORT_SUMS
  using RotatedStep = ShortSumStep;
  constexpr int kMostUnpackingTiles = 2;  // unpacking costs a tile about a sixth more time here
  if (p.element == Element::int8 && !p.rectified) return multiply_panel<RotatedStep>(p);
#else
  using RotatedStep = Step<Element::int8>;
  constexpr int kMostUnpackingTiles = 6;
#endif
  if (p.element == Element::int4)
    return p.rows > kMostUnpackingTiles * RotatedStep::kRows ? multiply_panel<RotatedStep, Unpacking::by_chunk>(p)
                                                             : multiply_panel<RotatedStep, Unpacking::by_tile>(p);
  const auto run = [&]<Element kElement>() { p.nonzero ? multiply_sparse<kElement>(p) : multiply_panel<Step<kElement>>(p); };
  if (p.element == Element::int8) run.operator()<Element::int8>();
  else with_element(p.element, run);
}
