// The micro-kernel of the matrix product.

constexpr int kPanelWidth = kTileVectors * kLanes;

// One step along the depth: what a tile loads, and how it multiplies.
template <Element kElement>
struct Step {
  using Vector = Floats;
  static constexpr int kRows = kTileRows, kDepth = 1, kVectorBytes = kLanes * kBytes<kElement>, kInputBytes = 4, kBlockSteps = 1;
  static Floats weight(const char* w) { return load_as_floats<kElement>(w); }
  static Floats input(const char* x) { return splat(load<float>(x)); }
  static Floats multiply_add(Floats sum, Floats x, Floats w) { return fma(x, w, sum); }
};

template <>
struct Step<Element::int8> {
  using Vector = Ints;
  static constexpr int kRows = kInt8TileRows, kDepth = 4, kVectorBytes = kLanes * 4, kInputBytes = 4, kBlockSteps = 1;
  static Ints weight(const char* w) { return load<Ints>(w); }
  static Ints input(const char* x) { return Ints{} + load<int32_t>(x); }
  static Ints multiply_add(Ints sum, Ints x, Ints w) { return dot4(sum, x, w); }
};

// Weights to fetch from memory while a tile computes.
struct Prefetch {
  const char* address;
  int bytes_per_step;
};

// kRows x kPanelWidth sums, held in registers.
template <class S, int kRows, int kPrefetches>
__attribute__((noinline)) void multiply_tile(const char* x, size_t x_stride, const char* w, int steps,
                                             bool resume, Prefetch ahead, float* partial) {
  using Vector = typename S::Vector;
  Vector sums[kRows][kTileVectors];
  UNROLL for (int r = 0; r < kRows; ++r)
    UNROLL for (int v = 0; v < kTileVectors; ++v)
      sums[r][v] = resume ? load<Vector>(partial + r * kPanelWidth + v * kLanes) : Vector{};

  for (int step = 0; step < steps; ++step) {
    Vector weights[kTileVectors];
    UNROLL for (int v = 0; v < kTileVectors; ++v) weights[v] = S::weight(w + v * S::kVectorBytes);
    UNROLL for (int line = 0; line < kPrefetches; ++line)
      __builtin_prefetch(ahead.address + line * kCacheLine, 0, 2);
    UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector input = S::input(x + r * x_stride);
      UNROLL for (int v = 0; v < kTileVectors; ++v) sums[r][v] = S::multiply_add(sums[r][v], input, weights[v]);
    }
    x += 4;
    w += kTileVectors * S::kVectorBytes;
    ahead.address += ahead.bytes_per_step;
  }

  UNROLL for (int r = 0; r < kRows; ++r)
    UNROLL for (int v = 0; v < kTileVectors; ++v) store(partial + r * kPanelWidth + v * kLanes, sums[r][v]);
}
