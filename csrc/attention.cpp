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

// A span and some of its key heads.
struct AttentionPlan::Task {
  const AttentionPlan& plan;
  const Cache& cache;
  const Span& span;
  int layer, first_head, end_head;
  int group;  // query heads per key head
  float scale;
  Rows queries, out;
  Scratch& scratch;

  int queries_per_head() const { return (span.end - span.begin) * group; }

  AttentionQuery query(int key_head, int index, const DistanceBias& bias) const {
    const int token = span.begin + index / group, position = plan.batch_->positions[token];
    const int head = key_head * group + index % group, column = head * cache.head_size;
    const int visible = plan.scope_ == Scope::causal ? position + 1 : span.keys;
    return {queries[token] + column, out[token] + column, visible, position, bias.centre(head)};
  }

  // The keys of a later head, or after the last head, of the next span.
  KeysAhead keys_of(int key_head) const {
    const bool is_past = key_head == cache.heads;
    const Span& next = is_past && &span != &plan.spans_.back() ? *(&span + 1) : span;
    const int head = is_past ? 0 : key_head;
    const size_t scale_offset = cache.element == Element::int16 ? cache.scale_offset(layer, head) : 0;
    return {&plan.addresses_[next.first_address], cache.key_offset(layer, head), scale_offset, next.keys};
  }
};

void AttentionPlan::attend(const Cache& cache, int layer, int heads, float scale, const DistanceBias& bias,
                           Rows queries, Rows out) const {
  Runtime& runtime = *cache.runtime;
  const int spans = int(spans_.size());
  // A task takes all of a span's heads if that still leaves tasks to balance.
  const int wanted_tasks = batch_->tokens() > 4 * spans ? spans * cache.heads : 8 * runtime.pool.size();
  const int task_heads = divide_up(cache.heads, divide_up(wanted_tasks, spans));
  const int tasks_per_span = divide_up(cache.heads, task_heads);

  runtime.pool.run(spans * tasks_per_span, [&](int index, int thread) {
    const int first_head = index % tasks_per_span * task_heads, end_head = std::min(first_head + task_heads, cache.heads);
    const Task task{*this, cache, spans_[index / tasks_per_span], layer, first_head, end_head, heads / cache.heads,
                    scale, queries, out, runtime.per_thread[thread]};
    if (cache.element == Element::int16) attend_in_integers(task);
    else attend_in_floats(task, bias);
  });
}

void AttentionPlan::attend_in_floats(const Task& task, const DistanceBias& bias) const {
  const Cache& cache = task.cache;
  AttentionBlock block;
  block.slots = &addresses_[task.span.first_address];
  block.head_stride = cache.key_offset(0, 1);
  block.element = cache.element;
  block.head_size = cache.head_size;
  block.padded_size = cache.padded_size;
  block.scale = task.scale;
  block.reach = bias.reach();
  block.scratch = task.scratch.get<float>(kQueryBlock * size_t(2 * cache.padded_size + task.span.keys + kMaxLanes));

  const int per_head = task.queries_per_head();
  for (int key_head = task.first_head; key_head < task.end_head; key_head += block.heads) {
    block.heads = std::clamp(kQueryBlock / per_head, 1, task.end_head - key_head);
    block.key_offset = cache.key_offset(task.layer, key_head);
    block.value_offset = cache.value_offset(task.layer, key_head);
    const KeysAhead ahead = task.keys_of(key_head + block.heads);
    block.next_slots = ahead.slots;
    block.next_key_offset = ahead.key_offset;
    for (int first = 0; first < per_head; first += kQueryBlock) {
      block.count = std::min(kQueryBlock, per_head - first);
      block.next_keys = first + kQueryBlock >= per_head ? ahead.count : 0;
      for (int h = 0; h < block.heads; ++h)
        for (int i = 0; i < block.count; ++i) block.queries[h * block.count + i] = task.query(key_head + h, first + i, bias);
      cache.runtime->kernels.attend(block);
    }
  }
}

void AttentionPlan::attend_in_integers(const Task& task) const {
  const Cache& cache = task.cache;
  const DistanceBias none;
  float* scratch = task.scratch.get<float>(kIntegerQueries * size_t(2 * cache.padded_size + kIntegerKeyTile));
  AttentionQuery queries[kIntegerQueries];
  for (int key_head = task.first_head; key_head < task.end_head; ++key_head)
    for (int first = 0; first < task.queries_per_head(); first += kIntegerQueries) {
      const int count = std::min(kIntegerQueries, task.queries_per_head() - first);
      for (int i = 0; i < count; ++i) queries[i] = task.query(key_head, first + i, none);
      cache.runtime->kernels.attend_in_integers({
          .queries = queries,
          .count = count,
          .slots = &addresses_[task.span.first_address],
          .key_offset = cache.key_offset(task.layer, key_head),
          .value_offset = cache.value_offset(task.layer, key_head),
          .scale_offset = cache.scale_offset(task.layer, key_head),
          .ahead = task.keys_of(key_head + 1),
          .head_size = cache.head_size,
          .padded_size = cache.padded_size,
          .scale = task.scale,
          .scratch = scratch,
      });
    }
}

}  // namespace shiftright
