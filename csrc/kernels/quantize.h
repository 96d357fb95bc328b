// Rows of floats to int8. Each block of channels is first multiplied by a Hadamard matrix.
// Weights and activations get the same rotation, so their product is unchanged (but for a factor
// of kRotationBlock), and an outlier channel no longer sets the scale of the whole row.

// Arbitrary signs, applied first. Without them a block of like-signed values, as after a ReLU,
// would pile up in one output.
alignas(kCacheLine) constexpr float kSigns[kRotationBlock] = {
     1,  1, -1,  1, -1, -1, -1, -1,  1,  1, -1,  1, -1, -1,  1, -1,
    -1,  1,  1, -1,  1,  1,  1,  1, -1,  1, -1,  1,  1, -1, -1,  1,
    -1,  1,  1, -1, -1,  1, -1,  1,  1, -1,  1, -1, -1,  1, -1, -1,
    -1, -1,  1, -1,  1, -1, -1,  1, -1, -1,  1, -1,  1,  1, -1, -1};

constexpr int kBlockVectors = kRotationBlock / kLanes;

template <int kStride = 1>
ALWAYS_INLINE void hadamard(Floats (&block)[kBlockVectors]) {
  UNROLL for (int v = 0; v < kBlockVectors; ++v) {
    if constexpr (kStride < kLanes) {
      const Floats signs = (lane_numbers(kEachLane) & kStride) == 0 ? splat(1) : splat(-1);
      block[v] = fma(block[v], signs, exchange<kStride>(block[v], kEachLane));
    } else if (const int partner = v ^ (kStride / kLanes); v < partner) {
      const Floats sum = block[v] + block[partner];
      block[partner] = block[v] - block[partner];
      block[v] = sum;
    }
  }
  if constexpr (2 * kStride < kRotationBlock) hadamard<2 * kStride>(block);
}

// Rotates a block of which `count` values exist, and returns the lanes' largest magnitudes.
ALWAYS_INLINE Floats rotate_block(const float* x, int count, const float* gains, float* out) {
  Floats block[kBlockVectors];
  UNROLL for (int v = 0; v < kBlockVectors; ++v)
    block[v] = load(x + v * kLanes, count - v * kLanes) * load(kSigns + v * kLanes);
  if (gains) UNROLL for (int v = 0; v < kBlockVectors; ++v) block[v] *= load(gains + v * kLanes);
  hadamard(block);
  UNROLL for (int v = 0; v < kBlockVectors; ++v) store(out + v * kLanes, block[v]);
  Floats largest = abs(block[0]);
  UNROLL for (int v = 1; v < kBlockVectors; ++v) largest = max(largest, abs(block[v]));
  return largest;
}

// Rounds `size` values, and zeros up to a whole block, given the lanes' largest magnitudes.
ALWAYS_INLINE float round_row(const float* x, int size, Floats largest, int offset, int8_t* out) {
  const float scale = max(max_lanes(largest), 1e-30f) / 127;
  const Floats inverse = splat(1 / scale), rounder = splat(kRounder + offset);
  for (int i = 0; i < size; i += kRotationBlock)
    UNROLL for (int v = i; v < i + kRotationBlock; v += kLanes)
      store(out + v, low_bytes((Ints)fma(load(x + v, size - v), inverse, rounder)));
  return scale;
}

struct RotatedRow {
  int size = 0;  // in whole blocks
  Floats largest{};
  Floats poison{};  // makes the scale NaN if a value is not finite, so that the fault shows
};

ALWAYS_INLINE RotatedRow rotate_row(const float* x, int size, float* out, const float* gains = nullptr) {
  RotatedRow row;
  for (; row.size < size; row.size += kRotationBlock) {
    const int count = size - row.size;
    const float* own_gains = gains ? gains + row.size : nullptr;
    const Floats block = count >= kRotationBlock ? rotate_block(x + row.size, kRotationBlock, own_gains, out + row.size)
                                                 : rotate_block(x + row.size, count, own_gains, out + row.size);
    row.largest = max(row.largest, block);
    row.poison += block * 0.f;
  }
  return row;
}

// Goes on rotating, across the blocks. Then all of a row's values follow one normal distribution,
// which 16 levels and one scale can cover. A block without a partner sits a round out.
inline void mix_blocks(float* x, RotatedRow& row) {
  for (int stride = kRotationBlock; stride < row.size; stride *= 2)
    for (int first = 0; first < row.size; first += 2 * stride)
      for (int i = first; i < min(first + stride, row.size - stride); i += kLanes) {
        const Floats a = load(x + i) * 0.70710678f, b = load(x + i + stride) * 0.70710678f;
        store(x + i, a + b);
        store(x + i + stride, a - b);
      }
  row.largest = Floats{};
  for (int i = 0; i < row.size; i += kLanes) row.largest = max(row.largest, abs(load(x + i)));
}

void spread(const float* x, int size, const float* gains, float* scratch, float* out) {
  RotatedRow row = rotate_row(x, size, scratch, gains);
  mix_blocks(scratch, row);
#ifdef SHORT_SUMS
  for (int i = 0; i < row.size; ++i) out[i] = scratch[channel_at(i, row.size)];
#else
  __builtin_memcpy(out, scratch, row.size * sizeof(float));
#endif
}

template <bool kIsInput, bool kSpreads = false>
float quantize(const float* x, int size, const float* gains, float* scratch, int8_t* out) {
  RotatedRow row = rotate_row(x, size, scratch, gains);
  if (kSpreads) mix_blocks(scratch, row);
#ifdef SHORT_SUMS
  return round_groups<kIsInput>(scratch, row.size, out) + sum_lanes(row.poison);
#else
  return round_row(scratch, row.size, row.largest, kIsInput ? kActivationOffset : 0, out) + sum_lanes(row.poison);
#endif
}

float quantize_unrotated(const float* x, int size, int8_t* out) {
  Floats largest{}, poison{};
  for (int i = 0; i < size; i += kLanes) {
    const Floats v = load(x + i, size - i);
    largest = max(largest, abs(v));
    poison += v * 0.f;
  }
  return round_row(x, size, largest, 0, out) + sum_lanes(poison);
}
