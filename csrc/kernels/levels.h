// 4-bit weights. A code names one of 16 bytes, so unpacking is one table look-up, and what follows
// is the int8 product. Each run of 8 steps is packed into 4: step i shares its bytes with step i + 4.

// The best 16 levels for a normal distribution (Lloyd and Max) with this deviation. The largest
// keeps a group of eight within the length that short_sums.h allows.
constexpr float kLevelDeviation = 23;
constexpr int kMagnitudes[8] = {3, 9, 15, 22, 29, 37, 48, 63};  // a code's fourth bit is its sign
constexpr int kPackedRun = 4;

template <int... kIndex>
Ints level_table(std::integer_sequence<int, kIndex...>) {
  typedef uint8_t Table __attribute__((vector_size(sizeof(Ints))));
  return (Ints)Table{uint8_t(kWeightOffset + (kIndex & 8 ? -1 : 1) * kMagnitudes[kIndex & 7])...};
}

// The weights in the low or the high halves of these bytes.
ALWAYS_INLINE Ints unpack(Ints packed, int half) {
  const Ints table = level_table(std::make_integer_sequence<int, sizeof(Ints)>{});
  return look_up(table, (half ? packed >> 4 : packed) & 0x0f0f0f0f);
}

void unpack_steps(const char* packed, int steps, char* out) {
  constexpr int kRunBytes = kPackedRun * kPanelWidth * 4;
  for (int step = 0; step < steps; step += 2 * kPackedRun, packed += kRunBytes, out += 2 * kRunBytes)
    UNROLL for (int at = 0; at < kRunBytes; at += sizeof(Ints))
      UNROLL for (int half = 0; half < 2; ++half) store(out + half * kRunBytes + at, unpack(load<Ints>(packed + at), half));
}

#ifndef SHORT_SUMS
// As multiply_tile, but it unpacks in registers.
template <int kRows>
__attribute__((noinline)) void multiply_packed_tile(const char* x, size_t x_stride, const char* w, int steps,
                                                    bool resume, Prefetch ahead, float* partial) {
  using S = Step<Element::int8>;
  Ints sums[kRows][kTileVectors];
  UNROLL for (int r = 0; r < kRows; ++r)
    UNROLL for (int v = 0; v < kTileVectors; ++v) sums[r][v] = resume ? load<Ints>(partial + r * kPanelWidth + v * kLanes) : Ints{};

  for (int line = 0; line < steps / 2; ++line, w += kPanelWidth * 4) {
    UNROLL for (int half = 0; half < 2; ++half) {
      Ints weights[kTileVectors];
      UNROLL for (int v = 0; v < kTileVectors; ++v) weights[v] = unpack(load<Ints>(w + v * sizeof(Ints)), half);
      UNROLL for (int at = 0; at < kPanelWidth * 2; at += kCacheLine) __builtin_prefetch(ahead.address + at, 0, 2);
      ahead.address += ahead.bytes_per_step;
      UNROLL for (int r = 0; r < kRows; ++r) {
        const Ints input = S::input(x + r * x_stride + half * kPackedRun * 4);
        UNROLL for (int v = 0; v < kTileVectors; ++v) sums[r][v] = dot4(sums[r][v], input, weights[v]);
      }
      asm("" : "+r"(w));  // or GCC holds the packed bytes in registers that the sums need
    }
    x += (line + 1) % kPackedRun ? 4 : 4 + kPackedRun * 4;
  }

  UNROLL for (int r = 0; r < kRows; ++r)
    UNROLL for (int v = 0; v < kTileVectors; ++v) store(partial + r * kPanelWidth + v * kLanes, sums[r][v]);
}
#endif
