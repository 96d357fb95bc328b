// Attention on 16-bit integers, whose dot products run at twice the rate of float32's.
//
// Keys are taken a tile at a time, with a running softmax. Within a tile every sum is of integers,
// and so the same in any order. That lets two layouts give the same bits: many queries lie across
// a vector's lanes, as in a matrix product, and a few have the keys across the lanes.
//
// A 32-bit word holds two values: channels i and i + kLanes of a row, or two keys' weights.

// The bounds keep each sum within 32 bits: a query times a key, and a tile of weights times values.
constexpr float kKeyLength = 32000, kLargestValue = 2047, kLargestWeight = 16383;
constexpr float kWeightUnit = 0x1p22f;  // the softmax's denominator is summed in fixed point
constexpr int kWordChannels = 2 * kLanes;
constexpr int kWideQueries = kTileVectors * kLanes;

using Unsigned = uint32_t __attribute__((vector_size(4 * kLanes)));

inline Ints low_halves(Ints a, Ints b) { return (a & 0xffff) | (Ints)((Unsigned)b << 16); }
inline Ints high_halves(Ints a, Ints b) { return (Ints)((Unsigned)a >> 16) | (b & ~0xffff); }
inline Ints splat_word(const void* word) { return Ints{} + load<int32_t>(word); }
inline Floats as_floats(Ints x) { return __builtin_convertvector(x, Floats); }

inline Ints round_to_words(Floats low, Floats high, Floats factor) {
  return low_halves((Ints)fma(low, factor, splat(kRounder)), (Ints)fma(high, factor, splat(kRounder)));
}

// 2^x for x <= 0, within 4e-6. Exactly 1 at 0, and exactly 0 where masked scores lie.
ALWAYS_INLINE Floats exp2(Floats x) {
  x = max(splat(-127.f), x);
  const Floats rounded = x + (kRounder + 127), rest = x - (rounded - (kRounder + 127));
  Floats series = splat(0.00958285343f);
  UNROLL for (float term : {0.0559064285f, 0.240240986f, 0.693124193f, 1.f}) series = fma(series, rest, splat(term));
  return series * (Floats)((Unsigned)rounded << 23);
}

// Returns the row's scale. A key or a query is bounded by its length, and a value by its largest.
float round_to_int16(const float* x, int size, int padded_size, bool is_value, char* out) {
  Floats squares{}, largest{};
  for (int i = 0; i < size; i += kLanes) {
    const Floats v = load(x + i, size - i);
    squares = fma(v, v, squares);
    largest = max(largest, abs(v));
  }
  const float length = __builtin_sqrtf(sum_lanes(squares));  // not finite if a value is not
  const float scale = max(1e-20f, is_value ? max_lanes(largest) / kLargestValue + 0 * length : length / kKeyLength);
  const Floats factor = splat(1 / scale);
  for (int i = 0; i < padded_size; i += kWordChannels)
    store(out + 2 * i, round_to_words(load(x + i, size - i), load(x + i + kLanes, size - i - kLanes), factor));
  return scale;
}

// Its scale includes the attention's own, and turns powers of e into powers of 2.
inline float round_query(const IntegerAttention& block, const AttentionQuery& query, char* out) {
  return round_to_int16(query.query, block.head_size, block.padded_size, false, out) * block.scale * 1.44269504f;
}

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
    units += (Ints)fma(share, splat(kWeightUnit), splat(kRounder)) - (Ints)splat(kRounder);
    return share * value_scale;
  }

  // Returns the factor that rounds the tile's weights. Rounding would hide the NaNs of a damaged
  // model, so the weights' sum carries them into the output.
  Floats end_tile(Ints units, Floats heaviest, Floats poison) {
    total = fma(total, decay, as_floats(units) * (1 / kWeightUnit));
    step = fma(max(splat(1e-30f), heaviest), splat(1 / kLargestWeight), poison * 0.f);
    return 1.f / step;
  }

  ALWAYS_INLINE void add(Ints sums, float* mixed) const { store(mixed, fma(as_floats(sums), step, load(mixed) * decay)); }
};

ALWAYS_INLINE void prefetch_bytes(const char* from, int bytes) {
  for (int at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(from + at, 0, 2);
}

inline int most_visible(const AttentionQuery* queries, int count) {
  int keys = 0;
  for (int q = 0; q < count; ++q) keys = max(keys, queries[q].visible);
  return keys;
}

// kVectors * kLanes queries at most, one to a lane.
template <int kVectors>
struct WideAttention {
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int kRows = kVectors * 2 > kTileVectors ? 4 : 8;  // keys or channels in a tile of sums

  const IntegerAttention& block;
  const AttentionQuery* const queries;
  const int count;
  const int size = block.padded_size, words = size / 2;
  float* const packed_queries = block.scratch;                  // [words][kWidth]
  float* const mixed = packed_queries + words * kWidth;         // [size][kWidth]
  float* const scores = mixed + size * kWidth;                  // [kIntegerKeyTile][kWidth]
  float* const value_pairs = scores + kIntegerKeyTile * kWidth;  // [kIntegerKeyTile / 2][size]
  Floats query_scales[kVectors] = {};
  Ints visible[kVectors] = {};
  RunningSoftmax softmax[kVectors] = {};

  // sums[r] += the word at row(r) + 4 * step, times columns[step]
  template <class Row>
  ALWAYS_INLINE static void multiply(Row row, size_t row_step, const float* columns, int steps, Ints (&sums)[kRows][kVectors]) {
    UNROLL for (int r = 0; r < kRows; ++r)
      UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Ints{};
    for (size_t at = 0, end = steps * row_step; at < end; at += row_step, columns += kWidth) {
      Ints column[kVectors];
      UNROLL for (int v = 0; v < kVectors; ++v) column[v] = load<Ints>(columns + v * kLanes);
      UNROLL for (int r = 0; r < kRows; ++r) {
        const Ints word = splat_word(row(r) + at);
        UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = dot2(sums[r][v], word, column[v]);
      }
    }
  }

  void pack_queries() {
    float scales[kWidth];
    int32_t seen[kWidth];
    for (int lane = 0; lane < kWidth; ++lane) {
      const AttentionQuery& query = queries[min(lane, count - 1)];
      scales[lane] = lane < count ? round_query(block, query, reinterpret_cast<char*>(mixed)) : scales[count - 1];
      seen[lane] = query.visible;
      for (int word = 0; word < words; ++word) __builtin_memcpy(packed_queries + word * kWidth + lane, mixed + word, 4);
    }
    UNROLL for (int v = 0; v < kVectors; ++v) {
      query_scales[v] = load(scales + v * kLanes);
      visible[v] = load<Ints>(seen + v * kLanes);
    }
    for (int i = 0; i < size * kWidth; i += kLanes) store(mixed + i, Floats{});
  }

  __attribute__((noinline)) void score(int first, int keys, bool masks, int keys_ahead) {
    const char* const* slots = block.slots + first;
    Floats tops[kVectors];
    UNROLL for (int v = 0; v < kVectors; ++v) tops[v] = splat(-kInfinity);
    for (int key = 0; key < keys; key += kRows) {
      const char* rows[kRows];
      UNROLL for (int r = 0; r < kRows; ++r) {
        rows[r] = slots[key + r] + block.key_offset;
        prefetch_bytes(slots[key + r] + block.value_offset, 2 * size);
        if (key + r < keys_ahead) {
          prefetch_bytes(slots[key + r + kIntegerKeyTile] + block.key_offset, 2 * size);
          prefetch_bytes(slots[key + r + kIntegerKeyTile] + block.scale_offset, 1);
        }
      }
      Ints sums[kRows][kVectors];
      multiply([&](int r) { return rows[r]; }, 4, packed_queries, words, sums);
      UNROLL for (int r = 0; r < kRows; ++r) {
        const float key_scale = load<float>(slots[key + r] + block.scale_offset);
        UNROLL for (int v = 0; v < kVectors; ++v) {
          Floats x = as_floats(sums[r][v]) * key_scale * query_scales[v];
          if (masks) x = first + key + r < visible[v] ? x : splat(-kInfinity);
          store(scores + (key + r) * kWidth + v * kLanes, x);
          tops[v] = max(tops[v], x);
        }
      }
    }
    UNROLL for (int v = 0; v < kVectors; ++v) softmax[v].raise_top(tops[v]);
  }

  // Leaves the weights in the scores' place, as [keys / 2][kWidth] words.
  __attribute__((noinline)) void weigh(int first, int keys) {
    RunningSoftmax own[kVectors];  // a copy, which the stores cannot alias
    Floats heaviest[kVectors] = {}, poison[kVectors] = {}, factors[kVectors];
    Ints units[kVectors] = {};
    float* const rows = scores;
    UNROLL for (int v = 0; v < kVectors; ++v) own[v] = softmax[v];
    for (int key = 0; key < keys; ++key) {
      const Floats value_scale = splat(load<float>(block.slots[first + key] + block.scale_offset + 4));
      UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats weight = own[v].weigh(load(rows + key * kWidth + v * kLanes), value_scale, units[v]);
        store(rows + key * kWidth + v * kLanes, weight);
        heaviest[v] = max(heaviest[v], weight);
        poison[v] += weight;
      }
    }
    UNROLL for (int v = 0; v < kVectors; ++v) factors[v] = softmax[v].end_tile(units[v], heaviest[v], poison[v]);
    for (int key = 0; key < keys; key += 2)
      UNROLL for (int v = 0; v < kVectors; ++v) {
        const float* pair = rows + key * kWidth + v * kLanes;
        store(rows + key / 2 * kWidth + v * kLanes, round_to_words(load(pair), load(pair + kWidth), factors[v]));
      }
  }

  __attribute__((noinline)) void mix(int first, int keys) {
    const int channels = size;
    float* const pairs = value_pairs;
    for (int key = 0; key < keys; key += 2) {
      const char *one = block.slots[first + key] + block.value_offset, *other = block.slots[first + key + 1] + block.value_offset;
      for (int i = 0; i < channels; i += kWordChannels) {
        const Ints a = load<Ints>(one + 2 * i), b = load<Ints>(other + 2 * i);
        store(pairs + key / 2 * channels + i, low_halves(a, b));
        store(pairs + key / 2 * channels + i + kLanes, high_halves(a, b));
      }
    }
    for (int channel = 0; channel < channels; channel += kRows) {
      Ints sums[kRows][kVectors];
      const char* row = reinterpret_cast<const char*>(pairs + channel);
      multiply([&](int r) { return row + 4 * r; }, 4 * channels, scores, keys / 2, sums);
      float* const out = mixed + channel * kWidth;
      UNROLL for (int v = 0; v < kVectors; ++v) {
        const RunningSoftmax own = softmax[v];
        UNROLL for (int r = 0; r < kRows; ++r) own.add(sums[r][v], out + r * kWidth + v * kLanes);
      }
    }
  }

  void run() {
    pack_queries();
    const int all_keys = most_visible(queries, count);
    int seen_by_all = all_keys;
    for (int q = 0; q < count; ++q) seen_by_all = min(seen_by_all, queries[q].visible);
    for (int first = 0; first < all_keys; first += kIntegerKeyTile) {
      const int keys = min(kIntegerKeyTile, (all_keys - first + kRows - 1) / kRows * kRows);
      score(first, keys, first + keys > seen_by_all, all_keys - first - kIntegerKeyTile);
      weigh(first, keys);
      mix(first, keys);
    }
    UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats inverse = 1.f / softmax[v].total;
      for (float* at = mixed + v * kLanes; at < mixed + size * kWidth; at += kWidth) store(at, load(at) * inverse);
    }
    for (int q = 0, head_size = block.head_size; q < count; ++q)
      for (int channel = 0; channel < head_size; ++channel) queries[q].out[channel] = mixed[channel * kWidth + q];
  }
};

// kQueries queries, with a key to a lane. kSize is the padded head size, or 0 to take it from the block.
template <int kQueries, int kSize>
struct NarrowAttention {
  const IntegerAttention& block;
  const AttentionQuery* const queries;
  char* const rounded = reinterpret_cast<char*>(block.scratch);  // [kQueries][size]
  float* const mixed = block.scratch + kQueries * size();        // [kQueries][size]
  float query_scales[kQueries] = {};
  RunningSoftmax softmax[kQueries] = {};

  int size() const { return kSize ? kSize : block.padded_size; }

  ALWAYS_INLINE Ints products(const char* query, const char* const* slots) const {
    Ints sums[kLanes];
    UNROLL for (int k = 0; k < kLanes; ++k) {
      const char* key = slots[k] + block.key_offset;
      sums[k] = Ints{};
      for (int at = 0; at < 2 * size(); at += sizeof(Ints)) sums[k] = dot2(sums[k], load<Ints>(query + at), load<Ints>(key + at));
    }
    return sum_each(sums);
  }

  ALWAYS_INLINE void weigh(int first, int keys, int16_t (&weights)[kQueries][kIntegerKeyTile]) {
    const char* const* slots = block.slots + first;
    float key_scales[kIntegerKeyTile], value_scales[kIntegerKeyTile], scores[kQueries][kIntegerKeyTile];
    for (int key = 0; key < keys; ++key) {
      prefetch_bytes(slots[key] + block.value_offset, 2 * size());
      key_scales[key] = load<float>(slots[key] + block.scale_offset);
      value_scales[key] = load<float>(slots[key] + block.scale_offset + 4);
    }
    for (int q = 0; q < kQueries; ++q) {
      Floats top = splat(-kInfinity);
      for (int key = 0; key < keys; key += kLanes) {
        Floats x = as_floats(products(rounded + 2 * q * size(), slots + key)) * load(key_scales + key) * query_scales[q];
        x = lanes_below(queries[q].visible - first - key) ? x : splat(-kInfinity);
        store(scores[q] + key, x);
        top = max(top, x);
      }
      softmax[q].raise_top(splat(max_lanes(top)));
    }
    UNROLL for (int q = 0; q < kQueries; ++q) {
      Floats heaviest{}, poison{};
      Ints units{};
      for (int key = 0; key < keys; key += kLanes) {
        const Floats weight = softmax[q].weigh(load(scores[q] + key), load(value_scales + key), units);
        store(scores[q] + key, weight);
        heaviest = max(heaviest, weight);
        poison += weight;
      }
      const Floats factor = softmax[q].end_tile(Ints{} + sum_lanes(units), splat(max_lanes(heaviest)), splat(sum_lanes(poison)));
      for (int key = 0; key < keys; key += kLanes)
        store(weights[q] + key, __builtin_convertvector((Ints)fma(load(scores[q] + key), factor, splat(kRounder)), Halves));
    }
  }

  // For kWords vectors of words from `channel` on. It fetches the keys that are read next.
  template <int kWords>
  ALWAYS_INLINE void mix(int first, int keys, const int16_t (&weights)[kQueries][kIntegerKeyTile], int channel, KeysAhead ahead) {
    Ints sums[kQueries][2 * kWords] = {};
    const size_t offset = block.value_offset + 2 * channel;
    for (int key = 0; key < keys; key += 2) {
      for (int k = key; channel == 0 && k < min(key + 2, ahead.count); ++k) {
        prefetch_bytes(ahead.slots[k] + ahead.key_offset, 2 * size());
        prefetch_bytes(ahead.slots[k] + ahead.scale_offset, 1);
      }
      UNROLL for (int w = 0; w < kWords; ++w) {
        const Ints a = load<Ints>(block.slots[first + key] + offset + w * sizeof(Ints));
        const Ints b = load<Ints>(block.slots[first + key + 1] + offset + w * sizeof(Ints));
        UNROLL for (int q = 0; q < kQueries; ++q) {
          sums[q][2 * w] = dot2(sums[q][2 * w], splat_word(weights[q] + key), low_halves(a, b));
          sums[q][2 * w + 1] = dot2(sums[q][2 * w + 1], splat_word(weights[q] + key), high_halves(a, b));
        }
      }
    }
    UNROLL for (int q = 0; q < kQueries; ++q)
      UNROLL for (int v = 0; v < 2 * kWords; ++v) softmax[q].add(sums[q][v], mixed + q * size() + channel + v * kLanes);
  }

  void run() {
    for (int q = 0; q < kQueries; ++q) query_scales[q] = round_query(block, queries[q], rounded + 2 * q * size());
    for (int i = 0; i < kQueries * size(); i += kLanes) store(mixed + i, Floats{});
    const int all_keys = most_visible(queries, kQueries);
    for (int first = 0; first < all_keys; first += kIntegerKeyTile) {
      const int keys = min(kIntegerKeyTile, all_keys - first), left = all_keys - first - keys;
      const KeysAhead ahead = left ? KeysAhead{block.slots + first + keys, block.key_offset, block.scale_offset, left} : block.ahead;
      int16_t weights[kQueries][kIntegerKeyTile];
      weigh(first, (keys + kLanes - 1) / kLanes * kLanes, weights);
      constexpr int kWords = kSize && (kTileVectors == 4 || kQueries <= 2) ? 2 : 1;
      for (int channel = 0; channel < size(); channel += kWords * kWordChannels) mix<kWords>(first, keys, weights, channel, ahead);
    }
    for (int q = 0; q < kQueries; ++q)
      for (int i = 0; i < block.head_size; i += kLanes)
        store(queries[q].out + i, load(mixed + q * size() + i) * (1.f / softmax[q].total), block.head_size - i);
  }
};

void attend_in_integers(const IntegerAttention& block) {
  for (int first = 0; first < block.count;) {
    const AttentionQuery* queries = block.queries + first;
    const int left = block.count - first;
    const bool is_wide = left > kLanes / 2;
    const int count = min(left, is_wide ? kWideQueries : kQueryTile);
    if (is_wide) {
      with_count<kTileVectors>((count + kLanes - 1) / kLanes, [&]<int kVectors>() { WideAttention<kVectors>{block, queries, count}.run(); });
    } else {
      with_count<kQueryTile>(count, [&]<int kQueries>() {
        if (block.padded_size == 64) NarrowAttention<kQueries, 64>{block, queries}.run();
        else NarrowAttention<kQueries, 0>{block, queries}.run();
      });
    }
    first += count;
  }
}
