// Scaled dot-product attention in float32, for one block of queries. Only its scores ever exist.

constexpr int kQueryTile = 4;  // queries that share each load of a key or value
constexpr int kKeyTile = 64;   // keys that stay in the first-level cache while all queries read them
constexpr int kScoreSums = kTileVectors == 4 ? 16 : 8;  // accumulators that fit the registers
template <int kQueries>
constexpr int kSumsPerQuery = kScoreSums / (kQueries == 3 ? 4 : kQueries);

inline int most_visible(const AttentionQuery* queries, int count) {
  int keys = 0;
  for (int q = 0; q < count; ++q) keys = max(keys, queries[q].visible);
  return keys;
}

// The biases of the keys from `key` on.
inline Floats load_bias(const AttentionQuery& query, int key, int reach) {
  return load(query.bias + min(max(key - query.position, -reach - kLanes), reach));
}

// kSize is the padded head size, or 0 to take it from the block.
template <int kSize>
struct Attention {
  const AttentionBlock& block;
  const int keys;    // the most that any query sees
  const int stride;  // between the queries' rows of scores
  float* const queries = block.scratch;                 // [kQueryBlock][size]
  float* const mixed = queries + kQueryBlock * size();  // [kQueryBlock][size]
  float* const scores = mixed + kQueryBlock * size();   // [kQueryBlock][stride]

  int size() const { return kSize ? kSize : block.padded_size; }

  ALWAYS_INLINE void prefetch(const char* row) const { prefetch_bytes(row, size() * sizeof(float)); }

  // Some queries of one head, and some of its keys.
  struct Tile {
    int first, key_begin, key_end;
    size_t head_offset;
    bool leading;  // the first to read these keys
  };

  // scores[q][k] = queries[q] · key k
  template <int kQueries>
  void score(Tile tile) const {
    constexpr int kKeys = kSumsPerQuery<kQueries>;
    const float* query = queries + tile.first * size();
    const size_t key_offset = block.key_offset + tile.head_offset, value_offset = block.value_offset + tile.head_offset;
    for (int key = tile.key_begin; key < tile.key_end; key += kKeys) {
      Floats sums[kScoreSums] = {};
      UNROLL for (int k = 0; k < kKeys; ++k) {
        const char* slot = block.slots[key + k];
        if (tile.leading) prefetch(slot + value_offset);
        for (int i = 0; i < size(); i += kLanes) {
          const Floats part = load(slot + key_offset + i * sizeof(float));
          UNROLL for (int q = 0; q < kQueries; ++q)
            sums[q * kKeys + k] = fma(load(query + q * size() + i), part, sums[q * kKeys + k]);
        }
      }
      float totals[kScoreSums];
      UNROLL for (int i = 0; i < kScoreSums; i += kLanes) store(totals + i, sum_each(sums + i));
      UNROLL for (int q = 0; q < kQueries; ++q)
        __builtin_memcpy(scores + (tile.first + q) * stride + key, totals + q * kKeys, kKeys * sizeof(float));
    }
  }

  // Scales, biases and masks a query's scores, and returns the largest.
  float mask(int index) const {
    const AttentionQuery query = block.queries[index];
    const int reach = block.reach, count = keys;
    const float scale = block.scale;
    float* row = scores + index * stride;
    Floats top = splat(-kInfinity);
    for (int key = 0; key < count; key += kLanes) {
      Floats x = load(row + key) * scale;
      if (query.bias) x += load_bias(query, key, reach);
      if (key + kLanes > query.visible) x = lanes_below(query.visible - key) ? x : splat(-kInfinity);
      if (key < query.hidden) x = lanes_below(query.hidden - key) ? splat(-kInfinity) : x;
      store(row + key, x);
      top = max(top, x);
    }
    return max_lanes(top);
  }

  // Turns scores into the softmax's numerators, and `tops` into the inverses of its denominators.
  template <int kQueries>
  void softmax(int first, float* tops) const {
    Floats totals[kQueries] = {};
    float* rows = scores + first * stride;
    for (int key = 0; key < keys; key += kLanes) {
      Floats weights[kQueries];
      UNROLL for (int q = 0; q < kQueries; ++q) weights[q] = load(rows + q * stride + key) - tops[q];
      exponentiate(weights);
      UNROLL for (int q = 0; q < kQueries; ++q) {
        store(rows + q * stride + key, weights[q]);
        totals[q] += weights[q];
      }
    }
    UNROLL for (int q = 0; q < kQueries; ++q) tops[q] = 1 / sum_lanes(totals[q]);
  }

  // mixed[q] += weights[q][k] * value k, for kVectors vectors of channels from `channel` on.
  template <int kQueries, int kVectors>
  void mix(Tile tile, int channel) const {
    float* out = mixed + tile.first * size() + channel;
    const float* weights = scores + tile.first * stride;
    const size_t offset = block.value_offset + tile.head_offset + channel * sizeof(float);
    const int next_keys = tile.leading && channel == 0 ? block.next_keys : 0;
    Floats sums[kQueries][kVectors];
    UNROLL for (int q = 0; q < kQueries; ++q)
      UNROLL for (int v = 0; v < kVectors; ++v)
        sums[q][v] = tile.key_begin ? load(out + q * size() + v * kLanes) : Floats{};
    for (int key = tile.key_begin; key < tile.key_end; ++key) {
      if (key < next_keys) prefetch(block.next_slots[key] + block.next_key_offset + tile.head_offset);
      UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats part = load(block.slots[key] + offset + v * kLanes * sizeof(float));
        UNROLL for (int q = 0; q < kQueries; ++q) sums[q][v] = fma(splat(weights[q * stride + key]), part, sums[q][v]);
      }
    }
    UNROLL for (int q = 0; q < kQueries; ++q)
      UNROLL for (int v = 0; v < kVectors; ++v) store(out + q * size() + v * kLanes, sums[q][v]);
  }

  template <class Body>
  void for_each_tile(Body body) const {
    for (int head = 0; head < block.heads; ++head)
      for (int key = 0; key < keys; key += kKeyTile)
        for (int q = 0; q < block.count; q += kQueryTile) {
          const Tile tile{head * block.count + q, key, min(key + kKeyTile, keys), head * block.head_stride, q == 0};
          with_count<kQueryTile>(block.count - q, [&]<int kQueries>() { body.template operator()<kQueries>(tile); });
        }
  }

  // Stage by stage over all queries, so that the processor always has independent work.
  void run() const {
    const int count = block.heads * block.count, head_size = block.head_size;
    for (int q = 0; q < count; ++q)
      for (int i = 0; i < size(); i += kLanes)
        store(queries + q * size() + i, load(block.queries[q].query + i, head_size - i));
    for_each_tile([&]<int kQueries>(Tile tile) { score<kQueries>(tile); });

    float norms[kQueryBlock];
    for (int q = 0; q < count; ++q) norms[q] = mask(q);
    for (int q = 0; q < count; q += kQueryTile)
      with_count<kQueryTile>(count - q, [&]<int kQueries>() { softmax<kQueries>(q, norms + q); });

    for_each_tile([&]<int kQueries>(Tile tile) {
      // Fewer queries take more channels at once, so that there are always enough independent sums.
      constexpr int kVectors = kSumsPerQuery<kQueries> * kLanes <= 64 ? kSumsPerQuery<kQueries> : 64 / kLanes;
      int channel = 0;
      for (; channel + kVectors * kLanes <= size(); channel += kVectors * kLanes) mix<kQueries, kVectors>(tile, channel);
      for (; channel < size(); channel += kLanes) mix<kQueries, 1>(tile, channel);
    });
    for (int q = 0; q < count; ++q)
      for (int i = 0; i < size(); i += kLanes)
        store(block.queries[q].out + i, load(mixed + q * size() + i) * norms[q], head_size - i);
  }
};

void attend(const AttentionBlock& block) {
  const int keys = most_visible(block.queries, block.count);
  const int stride = (keys + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
  // Nearly all models have one of these head sizes, and unrolled loops pay.
  if (block.padded_size == 64) Attention<64>{block, keys, stride}.run();
  else if (block.padded_size == 128) Attention<128>{block, keys, stride}.run();
  else Attention<0>{block, keys, stride}.run();
}
