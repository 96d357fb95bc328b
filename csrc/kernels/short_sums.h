// int8 products on AVX2, which has no instruction that sums bytes into 32 bits. Widening every
// pair of products would halve the speed, so eight are summed in 16 bits first. That is exact,
// because the scales are chosen to keep every such sum in range:
//
// - vpmaddubsw adds two products of an unsigned and a signed byte, and saturates. Weights are
//   stored plus 128, so two paired inputs must sum to at most 128 in magnitude.
// - The 16-bit sum of four pairs may wrap on the way, since only its end value counts. That is
//   the dot product of two groups of eight, which fits if each has a length of at most 181.
//
// A group takes one channel from each eighth of the row, so that the large values of one rotated
// block do not meet. Eight groups make a block of [4 pairs][8 groups][2] bytes. An input's block
// is followed by 8 starting sums, which cancel the weights' 128.

struct ShortSumStep {
  static constexpr int kRows = 6, kDepth = 4, kVectorBytes = 32, kInputBytes = 5, kBlockSteps = 16;
};

// The channel whose byte `round_groups` writes at a position.
inline int channel_at(int position, int size) {
  return (position % 64 / 16 + position % 2 * 4) * (size / 8) + position / 64 * 8 + position % 16 / 2;
}

template <bool kIsInput>
float round_groups(const float* x, int size, int8_t* out) {
  // Each bound leaves room for rounding: 1 for a pair, and sqrt(8) / 2 for a length.
  constexpr float kLongest = 179.5f, kLargest = 127;
  const int eighth = size / 8;
  Floats largest{}, longest{};
  for (int i = 0; i < eighth; i += kLanes) {
    Floats squares{};
    UNROLL for (int pair = 0; pair < 4; ++pair) {
      const Floats a = load(x + pair * eighth + i), b = load(x + (pair + 4) * eighth + i);
      largest = max(largest, kIsInput ? max(max(abs(a), abs(b)), abs(a + b)) : max(abs(a), abs(b)));
      squares += fma(a, a, b * b);
    }
    longest = max(longest, squares);
  }
  // The squares are finite for values up to 1e18, far beyond any model's.
  const float scale = max(max(max_lanes(largest) / kLargest, __builtin_sqrtf(max_lanes(longest)) / kLongest), 1e-18f);

  const Floats inverse = splat(1 / scale), rounder = splat(kRounder + (kIsInput ? 0 : kWeightOffset));
  const auto store_shorts = [&](Ints low_halves) {
    const __m256i shorts = (__m256i)(low_halves & 0xffff);
    store(out, _mm_packus_epi32(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1)));
    out += 16;
  };
  for (int i = 0; i < eighth; i += kLanes) {
    Ints total{};
    UNROLL for (int pair = 0; pair < 4; ++pair) {
      const Ints a = (Ints)fma(load(x + pair * eighth + i), inverse, rounder) & 0xffff;
      const Ints b = (Ints)fma(load(x + (pair + 4) * eighth + i), inverse, rounder) & 0xffff;
      store_shorts((a & 0xff) | b << 8);
      total += a + b;
    }
    if (kIsInput) store_shorts(total * -128);
  }
  return scale;
}

// partial[16 columns] += one row's two groups times each column's. In assembly because GCC,
// given intrinsics, reorders the rows' work until the weights no longer fit the registers.
ALWAYS_INLINE void add_groups(const char* row, const Ints (&weights)[4][2], Ints ones, float* partial) {
  Ints left, right, input, product;
#define ADD_PAIR(offset, first, second, left_sum, right_sum) \
  "vbroadcastss " #offset "(%[x]), %[input]\n"                \
  "vpmaddubsw %[input], %[" #first "], %[product]\n"         \
  "vpmaddubsw %[input], %[" #second "], %[input]\n"          \
  "vpaddw %[product], %[" #left_sum "], %[left]\n"           \
  "vpaddw %[input], %[" #right_sum "], %[right]\n"
  asm volatile("vbroadcastss 64(%[x]), %[right]\n"
               ADD_PAIR(0, a0, b0, right, right) ADD_PAIR(16, a1, b1, left, right)
               ADD_PAIR(32, a2, b2, left, right) ADD_PAIR(48, a3, b3, left, right)
               "vpmaddwd %[ones], %[left], %[left]\n"
               "vpmaddwd %[ones], %[right], %[right]\n"
               : [left] "=&x"(left), [right] "=&x"(right), [input] "=&x"(input), [product] "=&x"(product)
               : [x] "r"(row), [ones] "x"(ones),
                 [a0] "x"(weights[0][0]), [a1] "x"(weights[1][0]), [a2] "x"(weights[2][0]), [a3] "x"(weights[3][0]),
                 [b0] "x"(weights[0][1]), [b1] "x"(weights[1][1]), [b2] "x"(weights[2][1]), [b3] "x"(weights[3][1])
               : "memory");
#undef ADD_PAIR
  store(partial, load<Ints>(partial) + left);
  store(partial + kLanes, load<Ints>(partial + kLanes) + right);
}

// The weights of two groups per column stay in registers, and the 32-bit sums in the cache.
template <int kRows, bool kPacked>
__attribute__((noinline)) void multiply_short_tile(const char* x, size_t x_stride, const char* w, int steps,
                                                   bool resume, Prefetch ahead, float* partial) {
  if (!resume) UNROLL for (int i = 0; i < kRows * kTileVectors; ++i) store(partial + i * kLanes, Ints{});
  for (const char* end = w + (steps >> kPacked) * kCacheLine; w < end; x += 64, w += (kPacked ? 4 : 12) * kCacheLine)
    for (const char* last = x + 16; x < last; x += 4, w += kCacheLine) {
      Ints weights[4][2];
      UNROLL for (int pair = 0; pair < 4; ++pair)
        UNROLL for (int v = 0; v < 2; ++v) {
          weights[pair][v] = load<Ints>(w + 4 * (pair >> kPacked) * kCacheLine + 32 * v);
          if (kPacked) weights[pair][v] = unpack(weights[pair][v], pair % 2);
        }
      for (int at = 0; at < 4 * ahead.bytes_per_step; at += kCacheLine) __builtin_prefetch(ahead.address + at, 0, 2);
      ahead.address += 4 * ahead.bytes_per_step;
      UNROLL for (int r = 0; r < kRows; ++r) add_groups(x + r * x_stride, weights, Ints{} + 0x10001, partial + r * kPanelWidth);
    }
}
