// Attention on bytes, whose dot products run at four times the rate of float32's.
//
// Keys are taken a tile at a time, with a running softmax. Within a tile every sum is of integers,
// and so the same in any order. That lets two layouts give the same bits: in wide_attention.h many
// queries lie across a vector's lanes, and in narrow_attention.h the keys do.
//
// Keys and queries are rotated, as a product's operands are. On x86 one factor of a dot product is
// unsigned: a key plus kKeyOffset, or a weight.

#ifdef SHORT_SUMS
constexpr bool kBoundsPairs = true;  // two neighbours' products must fit 16 bits
#else
constexpr bool kBoundsPairs = false;
#endif
constexpr bool kHasUnsignedFactor = kActivationOffset || kBoundsPairs;
constexpr int kKeyOffset = kHasUnsignedFactor ? 128 : 0, kLargestWeight = kHasUnsignedFactor ? 254 : 127;
constexpr float kWeightUnit = 0x1p22f;  // the softmax's denominator is summed in fixed point
constexpr float kLog2E = 1.44269504f;
constexpr int kVectorBytes = sizeof(Ints);

using Unsigned = uint32_t __attribute__((vector_size(4 * kLanes)));

inline Ints splat_word(const void* word) { return Ints{} + load<int32_t>(word); }
inline Floats as_floats(Ints x) { return __builtin_convertvector(x, Floats); }
inline Floats pair_sums(Floats x) { return x + exchange<1>(x, kEachLane); }
// The nearest integers, in the low bits.
inline Unsigned rounded(Floats x, Floats factor) { return (Unsigned)fma(x, factor, splat(kRounder)); }
inline Unsigned rounded_zero() { return (Unsigned)splat(kRounder); }

// What the keys' offset adds to their products with these words of a query.
inline Ints add_excess(Ints sum, Ints query) { return dot4(sum, (Ints)(Unsigned{} + kKeyOffset * 0x01010101u), query); }

// Turns four rows into words that hold one channel of each.
ALWAYS_INLINE void interleave(Ints (&rows)[4]) {
  const Ints low[] = {zip<int8_t, 0>(rows[0], rows[1]), zip<int8_t, 0>(rows[2], rows[3])};
  const Ints high[] = {zip<int8_t, 1>(rows[0], rows[1]), zip<int8_t, 1>(rows[2], rows[3])};
  rows[0] = zip<int16_t, 0>(low[0], low[1]);
  rows[1] = zip<int16_t, 1>(low[0], low[1]);
  rows[2] = zip<int16_t, 0>(high[0], high[1]);
  rows[3] = zip<int16_t, 1>(high[0], high[1]);
}

// The word in which that leaves a channel. Runs of four channels stay together.
constexpr unsigned word_of(unsigned channel) {
  const unsigned within = channel % kVectorBytes;
  return channel - within + within / 4 % 4 * kLanes + within / 16 * 4 + within % 4;
}

// 2^x for x <= 0, within 1.1e-4. Exactly 1 at 0, and exactly 0 where masked scores lie.
ALWAYS_INLINE Floats exp2(Floats x) {
  x = max(splat(-127.f), x);
  const Floats whole = x + (kRounder + 127), rest = x - (whole - (kRounder + 127));
  Floats series = splat(0.05500893f);
  UNROLL for (float term : {0.24221097f, 0.69328293f, 1.f}) series = fma(series, rest, splat(term));
  return series * (Floats)((Unsigned)whole << 23);
}

float round_key(const float* x, int size, float* scratch, int8_t* out) {
  const RotatedRow row = rotate_row(x, size, scratch);
  return round_row(scratch, row.size, row.largest, kKeyOffset, out) + sum_lanes(row.poison);
}

// The inverse of round_key, for one block of channels.
void restore_key(const int8_t* key, float scale, float* out) {
  for (int i = 0; i < kRotationBlock; ++i) out[i] = int8_t(key[i] ^ kKeyOffset);
  Floats block[kBlockVectors];
  UNROLL for (int v = 0; v < kBlockVectors; ++v) block[v] = load(out + v * kLanes);
  hadamard(block);
  UNROLL for (int v = 0; v < kBlockVectors; ++v) store(out + v * kLanes, block[v] * load(kSigns + v * kLanes) * (scale / kRotationBlock));
}

// Its scale includes the attention's own and the rotation's, and turns powers of e into powers of 2.
ALWAYS_INLINE float round_query(const IntegerAttention& block, const RotatedRow& row, const float* rotated, int8_t* out) {
  Floats largest = row.largest;
  for (int i = 0; kBoundsPairs && i < row.size; i += kLanes) largest = max(largest, abs(pair_sums(load(rotated + i))));
  const float scale = round_row(rotated, row.size, largest, 0, out) + sum_lanes(row.poison);
  return scale * (block.scale * kLog2E / kRotationBlock);
}

ALWAYS_INLINE void prefetch_key_and_value(const char* key, int size) {
  prefetch_bytes(key, size);
  prefetch_bytes(key + kPageSlots * size, size);
}

ALWAYS_INLINE void prefetch_scales(const char* key_scale) { prefetch_bytes(key_scale, 2 * kPageSlots * sizeof(float)); }

// The running softmax, for one query per lane or the same one in all lanes.
struct RunningSoftmax {
  Floats top = splat(-1e30f), total{};
  Floats decay, step;  // what the last tile multiplies the earlier sums by, and its own

  void raise_top(Floats tile_top) {
    const Floats raised = max(top, tile_top);
    decay = exp2(top - raised);
    top = raised;
  }

  // Turns a score into its key's weight, with the value's scale in it.
  ALWAYS_INLINE Floats weigh(Floats score, Floats value_scale, Ints& units) const {
    const Floats share = exp2(score - top);
    units += (Ints)(rounded(share, splat(kWeightUnit)) - rounded_zero());
    return share * value_scale;
  }

  // Returns the factor that rounds the tile's weights. Rounding would hide the NaNs of a damaged
  // model, so the weights' sum carries them into the output.
  Floats end_tile(Ints units, Floats heaviest, Floats poison) {
    total = fma(total, decay, as_floats(units) * (1 / kWeightUnit));
    step = fma(max(splat(1e-30f), heaviest), splat(1.f / kLargestWeight), poison * 0.f);
    return 1.f / step;
  }

  ALWAYS_INLINE void add(Ints sums, float* mixed) const { store(mixed, fma(as_floats(sums), step, load(mixed) * decay)); }
};
