// Scaled dot-product attention for one block of queries. Only that block's scores ever exist.

constexpr int kQueryTile = 4;  // queries that share each load of a key or value
constexpr int kKeyTile = 64;   // keys that stay in the first-level cache while all queries read them
constexpr int kScoreSums = kTileVectors == 4 ? 16 : 8;  // accumulators that fit the registers

template <Element kElement>
struct Attention {
  const AttentionBlock& block;
  const int size;    // of a padded head
  const int keys;    // the most that any query sees
  const int stride;  // between the queries' rows of scores
  float* const queries = block.scratch;               // [kQueryBlock][size]
  float* const mixed = queries + kQueryBlock * size;  // [kQueryBlock][size]
  float* const scores = mixed + kQueryBlock * size;   // [kQueryBlock][stride]

  ALWAYS_INLINE void prefetch(const char* row) const {
    for (int at = 0; at < size * kBytes<kElement>; at += kCacheLine) __builtin_prefetch(row + at, 0, 2);
  }

  // scores[q][k] = queries[q] · key k, for kQueries queries from `first` on.
  template <int kQueries>
  void score(int first, int key_begin, int key_end) const {
    constexpr int kKeys = kScoreSums / (kQueries == 3 ? 4 : kQueries);
    const float* query = queries + first * size;
    for (int key = key_begin; key < key_end; key += kKeys) {
      const char* const* slots = block.slots + key;
      if (first == 0)
        for (int k = 0; k < kKeys; ++k) prefetch(slots[k] + block.value_offset);
      Floats sums[kScoreSums] = {};
      for (int i = 0; i < size; i += kLanes) {
        const size_t offset = block.key_offset + i * kBytes<kElement>;
        UNROLL for (int k = 0; k < kKeys; ++k) {
          const Floats part = load_as_floats<kElement>(slots[k] + offset);
          UNROLL for (int q = 0; q < kQueries; ++q)
            sums[q * kKeys + k] = fma(load(query + q * size + i), part, sums[q * kKeys + k]);
        }
      }
      float totals[kScoreSums];
      UNROLL for (int i = 0; i < kScoreSums; i += kLanes) store(totals + i, sum_each(sums + i));
      UNROLL for (int q = 0; q < kQueries; ++q)
        __builtin_memcpy(scores + (first + q) * stride + key, totals + q * kKeys, kKeys * sizeof(float));
    }
  }

  // Turns a query's scores into unnormalised weights, 0 for masked keys, and returns their sum.
  float softmax(int index) const {
    const AttentionQuery query = block.queries[index];
    const int reach = block.reach;
    const float scale = block.scale;
    float* row = scores + index * stride;
    Floats top = splat(-kInfinity), total{};
    for (int key = 0; key < keys; key += kLanes) {
      Floats x = load(row + key) * scale;
      if (query.bias) x += load(query.bias + min(max(key - query.position, -reach - kLanes), reach));
      x = lanes_below(query.visible - key) ? x : splat(-kInfinity);
      store(row + key, x);
      top = max(top, x);
    }
    top = splat(max_lanes(top));
    for (int key = 0; key < keys; key += kLanes) {
      const Floats weight = exp(load(row + key) - top);
      store(row + key, weight);
      total += weight;
    }
    return sum_lanes(total);
  }

  // mixed[q] += weights[q][k] * value k, for kVectors vectors of channels from `channel` on.
  template <int kQueries, int kVectors>
  void mix(int first, int channel, int key_begin, int key_end) const {
    float* out = mixed + first * size + channel;
    const float* weights = scores + first * stride;
    const size_t offset = block.value_offset + channel * kBytes<kElement>;
    Floats sums[kQueries][kVectors];
    UNROLL for (int q = 0; q < kQueries; ++q)
      UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = key_begin ? load(out + q * size + v * kLanes) : Floats{};
    for (int key = key_begin; key < key_end; ++key) {
      if (first == 0 && channel == 0) prefetch(block.slots[key] + block.next_key_offset);
      UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats part = load_as_floats<kElement>(block.slots[key] + offset + v * kLanes * kBytes<kElement>);
        UNROLL for (int q = 0; q < kQueries; ++q) sums[q][v] = fma(splat(weights[q * stride + key]), part, sums[q][v]);
      }
    }
    UNROLL for (int q = 0; q < kQueries; ++q)
      UNROLL for (int v = 0; v < kVectors; ++v) store(out + q * size + v * kLanes, sums[q][v]);
  }

  template <class Body>
  void for_each_tile(Body body) const {
    for (int key = 0; key < keys; key += kKeyTile)
      for (int first = 0; first < block.count; first += kQueryTile)
        with_count<kQueryTile>(block.count - first, [&]<int kQueries>() {
          body.template operator()<kQueries>(first, key, min(key + kKeyTile, keys));
        });
  }

  void run() const {
    for (int q = 0; q < block.count; ++q)
      for (int i = 0; i < size; i += kLanes)
        store(queries + q * size + i, load(block.queries[q].query + i, block.head_size - i));

    for_each_tile([&]<int kQueries>(int first, int begin, int end) { score<kQueries>(first, begin, end); });
    float totals[kQueryBlock];
    for (int q = 0; q < block.count; ++q) totals[q] = softmax(q);
    for_each_tile([&]<int kQueries>(int first, int begin, int end) {
      int channel = 0;
      for (; channel + kTileVectors * kLanes <= size; channel += kTileVectors * kLanes)
        mix<kQueries, kTileVectors>(first, channel, begin, end);
      for (; channel < size; channel += kLanes) mix<kQueries, 1>(first, channel, begin, end);
    });

    for (int q = 0; q < block.count; ++q)
      for (int i = 0; i < block.head_size; i += kLanes)
        store(block.queries[q].out + i, load(mixed + q * size + i) * (1 / totals[q]), block.head_size - i);
  }
};

void attend(const AttentionBlock& block) {
  int keys = 0;
  for (int q = 0; q < block.count; ++q) keys = max(keys, block.queries[q].visible);
  const int stride = (keys + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
  if (block.element == Element::float32) Attention<Element::float32>{block, block.padded_size, keys, stride}.run();
  else Attention<Element::float16>{block, block.padded_size, keys, stride}.run();
}
