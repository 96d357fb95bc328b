#include "attention.h"

namespace shiftright {

constexpr int kSpanTokens = 128;

DistanceBias::DistanceBias(const std::vector<float>& values, int heads) {
  if (values.empty()) return;
  const size_t distances = values.size() / heads;
  require(values.size() % heads == 0 && distances % 2 == 1 && distances <= kMaxTokens,
          "a distance bias must be [heads, 2 * reach + 1]");
  reach_ = int(distances / 2);
  for (int head = 0; head < heads; ++head)
    for (int distance = -reach_ - kMaxLanes; distance <= reach_ + kMaxLanes; ++distance)
      padded_.push_back(values[head * distances + std::clamp(distance, -reach_, reach_) + reach_]);
}

void AttentionPlan::prepare(const Batch& batch, const Cache& cache, Scope scope) {
  batch_ = &batch;
  scope_ = scope;
  spans_.clear();
  addresses_.clear();
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    const int begin = batch.offsets[sequence];
    // Beams of one source become one span, so that its keys and values are read once.
    while (scope == Scope::memory && sequence + 1 < batch.sequences() &&
           batch.memory_slots[sequence + 1] == batch.memory_slots[sequence])
      ++sequence;
    const int end = batch.offsets[sequence + 1];
    const size_t first_address = addresses_.size();
    const int keys = cache.trace(scope == Scope::memory ? batch.memory_slots[sequence] : batch.slots[end - 1], addresses_);
    require(scope == Scope::memory || keys == batch.positions[end - 1] + 1, "two tokens share a cache slot");
    for (int token = begin; token < end; token += kSpanTokens)
      spans_.push_back({token, std::min(token + kSpanTokens, end), first_address, keys});
  }
}

void AttentionPlan::attend(const Cache& cache, int layer, int heads, float scale, const DistanceBias& bias,
                           Rows queries, Rows out) const {
  Runtime& runtime = *cache.runtime;
  const int group = heads / cache.heads;  // query heads per key head
  const int spans = int(spans_.size());
  // A task is a span and some of its heads: all of them if that still leaves tasks to balance.
  const int wanted_tasks = batch_->tokens() > 4 * spans ? spans * cache.heads : 8 * runtime.pool.size();
  const int task_heads = divide_up(cache.heads, divide_up(wanted_tasks, spans));
  const int tasks_per_span = divide_up(cache.heads, task_heads);

  runtime.pool.run(spans * tasks_per_span, [&](int task, int thread) {
    const Span& span = spans_[task / tasks_per_span];
    AttentionBlock block;
    block.slots = &addresses_[span.first_address];
    block.head_stride = cache.key_offset(0, 1);
    block.element = cache.element;
    block.head_size = cache.head_size;
    block.padded_size = cache.padded_size;
    block.scale = scale;
    block.reach = bias.reach();
    block.scratch = runtime.per_thread[thread].get<float>(kQueryBlock * size_t(2 * cache.padded_size + span.keys + kMaxLanes));

    const int first_head = task % tasks_per_span * task_heads, end_head = std::min(first_head + task_heads, cache.heads);
    const int per_head = (span.end - span.begin) * group;  // queries
    for (int key_head = first_head; key_head < end_head; key_head += block.heads) {
      block.heads = std::clamp(kQueryBlock / per_head, 1, end_head - key_head);
      block.key_offset = cache.key_offset(layer, key_head);
      block.value_offset = cache.value_offset(layer, key_head);
      const bool last = key_head + block.heads == cache.heads;
      const Span& next = last && &span != &spans_.back() ? *(&span + 1) : span;
      block.next_slots = &addresses_[next.first_address];
      block.next_key_offset = cache.key_offset(layer, last ? 0 : key_head + block.heads);

      for (int first = 0; first < per_head; first += kQueryBlock) {
        block.count = std::min(kQueryBlock, per_head - first);
        block.next_keys = first + kQueryBlock >= per_head ? next.keys : 0;
        for (int i = 0; i < block.count; ++i) {
          const int token = span.begin + (first + i) / group, position = batch_->positions[token];
          const int visible = scope_ == Scope::causal ? position + 1 : span.keys;
          for (int h = 0, head = key_head * group + (first + i) % group; h < block.heads; ++h, head += group) {
            const int column = head * cache.head_size;
            block.queries[h * block.count + i] = {queries[token] + column, out[token] + column, visible, position, bias.centre(head)};
          }
        }
        runtime.kernels.attend(block);
      }
    }
  });
}

}  // namespace shiftright
