// Integer attention for a few queries, as in a decoding step. Each stage takes all of them, so
// that the processor always has independent work.

constexpr int kNarrowQueries = kTileVectors == 4 ? 5 : 4;

// The rows of the tile that is read next. Asking for a few at a time overlaps memory with arithmetic.
class RowsAhead {
 public:
  ALWAYS_INLINE void list(const IntegerKeys& keys, int begin) {
    const int end = min(begin + kIntegerKeyTile, keys.count);
    int count = 0;
    for (int key = begin; key < end; key += kPageSlots) prefetch_scales(keys.scales[key] + keys.offset);
    for (int key = begin; key < end; ++key) rows_[count++] = keys.rows[key] + keys.offset;
    // Going back, a beam soon meets the first.
    for (int at = keys.stride; at < keys.lists * keys.stride; at += keys.stride) {
      prefetch_scales(keys.scales[at + end - 1] + keys.offset);
      for (int key = end - 1; key >= begin && count < kMost && keys.rows[at + key] != keys.rows[key]; --key)
        rows_[count++] = keys.rows[at + key] + keys.offset;
    }
    next_ = 0;
    count_ = count;
  }

  ALWAYS_INLINE void prefetch(int rows, int size) {
    for (const int end = min(next_ + rows, count_); next_ < end; ++next_) prefetch_key_and_value(rows_[next_], size);
  }

  static constexpr int kMost = 2 * kIntegerKeyTile;

 private:
  const char* rows_[kMost];
  int next_ = 0, count_ = 0;
};

// kSize is the padded head size, or 0 to take it from the block. Without kShares, each query has
// its own list of keys.
template <int kQueries, int kSize, bool kShares>
struct NarrowAttention {
  using Weights = uint8_t[kQueries][kIntegerKeyTile];

  const IntegerAttention& block;
  const AttentionQuery* const queries;
  const IntegerKeys source = block.keys;
  float* const mixed = block.scratch;                                                  // [kQueries][size]
  int8_t* const rounded_queries = reinterpret_cast<int8_t*>(mixed + kQueries * size());  // [kQueries][size]
  float query_scales[kQueries];
  Ints excess[kQueries];
  RunningSoftmax softmax[kQueries];
  RowsAhead ahead;

  NarrowAttention(const IntegerAttention& block, int first) : block(block), queries(block.queries + first) {}

  int size() const { return kSize ? kSize : block.padded_size; }
  int list_start(int q) const { return kShares ? 0 : queries[q].list * source.stride; }

  ALWAYS_INLINE void round_queries() {
    RotatedRow rows[kQueries];
    UNROLL for (int q = 0; q < kQueries; ++q) rows[q] = rotate_row(queries[q].query, kSize ? kSize : block.head_size, mixed + q * size());
    UNROLL for (int q = 0; q < kQueries; ++q) query_scales[q] = round_query(block, rows[q], mixed + q * size(), rounded_queries + q * size());
  }

  // Of keys or of values, as `offset` says.
  ALWAYS_INLINE Floats load_scales(int index, size_t offset) const {
    const char* const* scales = source.scales + index;
    if (source.in_order) return load(scales[0] + offset);
    Floats gathered{};
    UNROLL for (int k = 0; k < kLanes; ++k) gathered[k] = load<float>(scales[k] + offset);
    return gathered;
  }

  ALWAYS_INLINE Ints products(int q, const char* const* rows) const {
    Ints sums[kLanes];
    UNROLL for (int k = 0; k < kLanes; ++k) {
      sums[k] = -excess[q];
      for (int at = 0; at < size(); at += kVectorBytes)
        sums[k] = dot4(sums[k], load<Ints>(rows[k] + source.offset + at), load<Ints>(rounded_queries + q * size() + at));
    }
    return sum_each(sums);
  }

  ALWAYS_INLINE void weigh(int first, int keys, Weights& weights) {
    float scores[kQueries][kIntegerKeyTile];
    Floats tops[kQueries];
    for (int q = 0; q < kQueries; ++q) {
      const AttentionQuery& query = queries[q];
      Floats top = splat(-kInfinity);
      for (int key = first; key < first + keys; key += kLanes) {
        const int index = list_start(q) + key;
        ahead.prefetch((kLanes * 5 / 8 + kQueries - 1) / kQueries, size());
        Floats x = as_floats(products(q, source.rows + index)) * load_scales(index, source.offset) * query_scales[q];
        if (query.bias) x = fma(load_bias(query, key, block.reach), splat(kLog2E), x);
        x = lanes_below(query.visible - key) ? x : splat(-kInfinity);
        if (key < query.hidden) x = lanes_below(query.hidden - key) ? splat(-kInfinity) : x;
        store(scores[q] + key - first, x);
        top = max(top, x);
      }
      tops[q] = top;
    }
    Floats heaviest[kQueries] = {}, poison[kQueries] = {}, factors[kQueries];
    Ints units[kQueries] = {};
    UNROLL for (int q = 0; q < kQueries; ++q) softmax[q].raise_top(splat(max_lanes(tops[q])));
    for (int key = 0; key < keys; key += kLanes)
      UNROLL for (int q = 0; q < kQueries; ++q) {
        const Floats value_scales = load_scales(list_start(q) + first + key, source.offset + kPageSlots * sizeof(float));
        const Floats weight = softmax[q].weigh(load(scores[q] + key), value_scales, units[q]);
        store(scores[q] + key, weight);
        heaviest[q] = max(heaviest[q], kBoundsPairs ? pair_sums(weight) : weight);
        poison[q] += weight;
      }
    UNROLL for (int q = 0; q < kQueries; ++q)
      factors[q] = softmax[q].end_tile(Ints{} + sum_lanes(units[q]), splat(max_lanes(heaviest[q])), splat(sum_lanes(poison[q])));
    for (int key = 0; key < keys; key += kLanes)
      UNROLL for (int q = 0; q < kQueries; ++q) store(weights[q] + key, low_bytes((Ints)rounded(load(scores[q] + key), factors[q])));
  }

  // For kCount queries that read one list, and one vector of channels.
  template <int kCount>
  ALWAYS_INLINE void mix(int query, int first, int keys, const Weights& weights, int channel) {
    Ints sums[kCount][4] = {};
    const char* const* rows = source.rows + list_start(query) + first;
    const size_t offset = source.offset + kPageSlots * size() + channel;
    for (int key = 0; key < keys; key += 4) {
      ahead.prefetch(kShares ? 2 : 1, size());
      Ints four[4];
      UNROLL for (int k = 0; k < 4; ++k) four[k] = load<Ints>(rows[key + k] + offset);
      interleave(four);
      UNROLL for (int q = 0; q < kCount; ++q)
        UNROLL for (int v = 0; v < 4; ++v) sums[q][v] = dot4(sums[q][v], splat_word(weights[query + q] + key), four[v]);
    }
    UNROLL for (int q = 0; q < kCount; ++q)
      UNROLL for (int v = 0; v < 4; ++v) softmax[query + q].add(sums[q][v], mixed + (query + q) * size() + channel + v * kLanes);
  }

  void run() {
    const int all_keys = most_visible(queries, kQueries);
    round_queries();
    UNROLL for (int q = 0; q < kQueries; ++q) {
      excess[q] = Ints{};
      for (int at = 0; at < size(); at += kVectorBytes) excess[q] = add_excess(excess[q], load<Ints>(rounded_queries + q * size() + at));
    }
    for (int i = 0; i < kQueries * size(); i += kLanes) store(mixed + i, Floats{});
    for (int first = 0; first < all_keys; first += kIntegerKeyTile) {
      const int keys = min(kIntegerKeyTile, all_keys - first);
      const bool is_last = first + keys == all_keys;
      if (queries == block.queries) ahead.list(is_last ? block.ahead : source, is_last ? 0 : first + keys);
      Weights weights;
      weigh(first, keys, weights);
      // As many queries as have room for their sums in the registers.
      constexpr int kTogether = !kShares ? 1 : kTileVectors == 4 ? kQueries : min(kQueries, 2);
      for (int channel = 0; channel < size(); channel += kVectorBytes)
        for (int q = 0; q < kQueries; q += kTogether)
          with_count<kTogether>(kQueries - q, [&]<int kCount>() { mix<kCount>(q, first, keys, weights, channel); });
      ahead.prefetch(RowsAhead::kMost, size());
    }
    using Four = float __attribute__((vector_size(16)));
    for (int q = 0, head_size = kSize ? kSize : block.head_size; q < kQueries; ++q) {
      const float inverse = 1 / softmax[q].total[0], *row = mixed + q * size();
      float* const out = queries[q].out;
      int channel = 0;
      UNROLL for (; channel + 4 <= head_size; channel += 4) store(out + channel, load<Four>(row + word_of(channel)) * inverse);
      for (; channel < head_size; ++channel) out[channel] = row[word_of(channel)] * inverse;
    }
  }
};

// Takes some queries from `first` on, and returns how many.
int attend_narrow(const IntegerAttention& block, int first) {
  const int count = min(block.count - first, kNarrowQueries);
  with_count<kNarrowQueries>(count, [&]<int kQueries>() {
    const auto run = [&]<int kSize>() {
      if (block.keys.stride) NarrowAttention<kQueries, kSize, false>(block, first).run();
      else NarrowAttention<kQueries, kSize, true>(block, first).run();
    };
    // Most models have this head size, and unrolled loops pay.
    if (block.head_size == 64) run.template operator()<64>();
    else run.template operator()<0>();
  });
  return count;
}
