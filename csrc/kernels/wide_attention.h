// Integer attention for many queries that read the same keys, tiled as a matrix product.

// kVectors * kLanes queries at most, one to a lane.
template <int kVectors>
struct WideAttention {
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int kRows = kVectors * 2 > kTileVectors ? 4 : min(8, kLanes);  // keys or channels in a tile of sums

  const IntegerAttention& block;
  const AttentionQuery* const queries;
  const int count;
  const IntegerKeys source = block.keys;
  const int size = block.padded_size, words = size / 4;
  float* const packed_queries = block.scratch;                   // [words][kWidth]
  float* const mixed = packed_queries + words * kWidth;          // [size][kWidth]
  float* const scores = mixed + size * kWidth;                   // [kIntegerKeyTile][kWidth]
  float* const value_words = scores + kIntegerKeyTile * kWidth;  // [kIntegerKeyTile / 4][size]
  Floats query_scales[kVectors] = {};
  Ints hidden[kVectors] = {}, visible[kVectors] = {}, excess[kVectors] = {};
  RunningSoftmax softmax[kVectors] = {};

  // sums[r] += the word at row(r) + step * row_step, times columns[step]. Rows are keys or values.
  template <bool kAreKeys, class Row>
  ALWAYS_INLINE static void multiply(Row row, size_t row_step, const float* columns, int steps, Ints (&sums)[kRows][kVectors]) {
    for (size_t at = 0, end = steps * row_step; at < end; at += row_step, columns += kWidth) {
      Ints column[kVectors];
      UNROLL for (int v = 0; v < kVectors; ++v) column[v] = load<Ints>(columns + v * kLanes);
      UNROLL for (int r = 0; r < kRows; ++r) {
        const Ints word = splat_word(row(r) + at);
        UNROLL for (int v = 0; v < kVectors; ++v)
          sums[r][v] = kAreKeys ? dot4(sums[r][v], word, column[v]) : dot4(sums[r][v], column[v], word);
      }
    }
  }

  void pack_queries() {
    float scales[kWidth];
    int32_t unseen[kWidth], seen[kWidth];
    float* const own_words = mixed + size;
    for (int lane = 0; lane < kWidth; ++lane) {
      const AttentionQuery& query = queries[min(lane, count - 1)];
      scales[lane] = lane < count ? round_query(block, rotate_row(query.query, block.head_size, mixed), mixed, reinterpret_cast<int8_t*>(own_words))
                                  : scales[count - 1];
      unseen[lane] = query.hidden;
      seen[lane] = query.visible;
      for (int word = 0; word < words; ++word) __builtin_memcpy(packed_queries + word * kWidth + lane, own_words + word, 4);
    }
    UNROLL for (int v = 0; v < kVectors; ++v) {
      query_scales[v] = load(scales + v * kLanes);
      hidden[v] = load<Ints>(unseen + v * kLanes);
      visible[v] = load<Ints>(seen + v * kLanes);
      for (int word = 0; word < words; ++word) excess[v] = add_excess(excess[v], load<Ints>(packed_queries + word * kWidth + v * kLanes));
    }
    for (int i = 0; i < size * kWidth; i += kLanes) store(mixed + i, Floats{});
  }

  __attribute__((noinline)) void score(int first, int keys, bool masks) {
    Floats tops[kVectors];
    UNROLL for (int v = 0; v < kVectors; ++v) tops[v] = splat(-kInfinity);
    for (int key = first; key < first + keys; key += kRows) {
      const char* rows[kRows];
      Ints sums[kRows][kVectors];
      UNROLL for (int r = 0; r < kRows; ++r) {
        rows[r] = source.rows[key + r] + source.offset;
        if (const int ahead = key + r + kIntegerKeyTile; ahead < source.count) {
          prefetch_key_and_value(source.rows[ahead] + source.offset, size);
          if (r == 0) prefetch_scales(source.scales[ahead] + source.offset);
        }
        UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = -excess[v];
      }
      multiply<true>([&](int r) { return rows[r]; }, 4, packed_queries, words, sums);
      UNROLL for (int r = 0; r < kRows; ++r) {
        const float key_scale = load<float>(source.scales[key + r] + source.offset);
        UNROLL for (int v = 0; v < kVectors; ++v) {
          Floats x = as_floats(sums[r][v]) * key_scale * query_scales[v];
          if (masks) x = (key + r >= hidden[v]) & (key + r < visible[v]) ? x : splat(-kInfinity);
          store(scores + (key - first + r) * kWidth + v * kLanes, x);
          tops[v] = max(tops[v], x);
        }
      }
    }
    UNROLL for (int v = 0; v < kVectors; ++v) softmax[v].raise_top(tops[v]);
  }

  // Leaves the weights in the scores' place, as [keys / 4][kWidth] words.
  __attribute__((noinline)) void weigh(int first, int keys) {
    RunningSoftmax own[kVectors];  // a copy, which the stores cannot alias
    Floats heaviest[kVectors] = {}, poison[kVectors] = {}, factors[kVectors];
    Ints units[kVectors] = {};
    float* const rows = scores;
    const char* const* scales = source.scales + first;
    const size_t offset = source.offset + kPageSlots * sizeof(float);
    UNROLL for (int v = 0; v < kVectors; ++v) own[v] = softmax[v];
    for (int key = 0; key < keys; key += 2)
      UNROLL for (int v = 0; v < kVectors; ++v) {
        Floats pair[2];
        UNROLL for (int k = 0; k < 2; ++k) {
          float* at = rows + (key + k) * kWidth + v * kLanes;
          store(at, pair[k] = own[v].weigh(load(at), splat(load<float>(scales[key + k] + offset)), units[v]));
        }
        heaviest[v] = max(heaviest[v], kBoundsPairs ? pair[0] + pair[1] : max(pair[0], pair[1]));
        poison[v] += pair[0] + pair[1];
      }
    UNROLL for (int v = 0; v < kVectors; ++v) factors[v] = softmax[v].end_tile(units[v], heaviest[v], poison[v]);
    for (int key = 0; key < keys; key += 4)
      UNROLL for (int v = 0; v < kVectors; ++v) {
        Unsigned word = rounded_zero() * -0x101u;  // the other two are shifted out
        UNROLL for (int k = 0; k < 4; ++k) word += rounded(load(rows + (key + k) * kWidth + v * kLanes), factors[v]) << 8 * k;
        store(rows + key / 4 * kWidth + v * kLanes, word);
      }
  }

  __attribute__((noinline)) void mix(int first, int keys) {
    const int channels = size;
    float* const values = value_words;
    const char* const* rows = source.rows + first;
    const size_t offset = source.offset + kPageSlots * size;
    for (int key = 0; key < keys; key += 4)
      for (int i = 0; i < channels; i += kVectorBytes) {
        Ints four[4];
        UNROLL for (int k = 0; k < 4; ++k) four[k] = load<Ints>(rows[key + k] + offset + i);
        interleave(four);
        UNROLL for (int k = 0; k < 4; ++k) store(values + key / 4 * channels + i + k * kLanes, four[k]);
      }
    for (int word = 0; word < channels; word += kRows) {
      Ints sums[kRows][kVectors] = {};
      const char* row = reinterpret_cast<const char*>(values + word);
      multiply<false>([&](int r) { return row + 4 * r; }, 4 * channels, scores, keys / 4, sums);
      float* const out = mixed + word * kWidth;
      UNROLL for (int v = 0; v < kVectors; ++v) {
        const RunningSoftmax own = softmax[v];
        UNROLL for (int r = 0; r < kRows; ++r) own.add(sums[r][v], out + r * kWidth + v * kLanes);
      }
    }
  }

  void run() {
    pack_queries();
    const int all_keys = most_visible(queries, count);
    int common_begin = 0, common_end = all_keys;  // of the keys that all queries see
    for (int q = 0; q < count; ++q) {
      common_begin = max(common_begin, queries[q].hidden);
      common_end = min(common_end, queries[q].visible);
    }
    for (int first = 0; first < all_keys; first += kIntegerKeyTile) {
      const int keys = min(kIntegerKeyTile, (all_keys - first + kRows - 1) / kRows * kRows);
      score(first, keys, first < common_begin || first + keys > common_end);
      weigh(first, keys);
      mix(first, keys);
    }
    UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats inverse = 1.f / softmax[v].total;
      for (float* at = mixed + v * kLanes; at < mixed + size * kWidth; at += kWidth) store(at, load(at) * inverse);
    }
    for (int channel = 0; channel < block.head_size; ++channel) {
      const float* row = mixed + word_of(channel) * kWidth;
      for (int q = 0; q < count; ++q) queries[q].out[channel] = row[q];
    }
  }
};

// Takes some queries from `first` on, and returns how many.
int attend_wide(const IntegerAttention& block, int first) {
  const int count = min(block.count - first, kTileVectors * kLanes);
  with_count<kTileVectors>((count + kLanes - 1) / kLanes, [&]<int kVectors>() {
    WideAttention<kVectors>{block, block.queries + first, count}.run();
  });
  return count;
}
