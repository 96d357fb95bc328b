#include "attention.h"

namespace shiftright {

constexpr int kSpanTokens = 128, kSpanBeams = 8;
constexpr int64_t kPartScores = 1 << 23;  // of queries against keys, for each thread: some milliseconds' work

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

void AttentionPlan::prepare(const Batch& batch, const Cache& cache, Scope scope, int threads) {
  batch_ = &batch;
  scope_ = scope;
  spans_.clear();
  addresses_.rows.clear();
  addresses_.scales.clear();
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    const int begin = batch.offsets[sequence];
    // Beams of one source become one span, so that its keys and values are read once.
    while (scope == Scope::memory && sequence + 1 < batch.sequences() &&
           batch.memory_slots[sequence + 1] == batch.memory_slots[sequence])
      ++sequence;
    const int end = batch.offsets[sequence + 1];
    const size_t first_address = addresses_.rows.size();
    const auto [keys, in_order] = cache.trace(scope == Scope::memory ? batch.memory_slots[sequence] : batch.slots[end - 1], addresses_);
    require(scope == Scope::memory || keys == batch.positions[end - 1] + 1, "two tokens share a cache slot");
    if (cache.quantized() && scope == Scope::causal && joins_beams({begin, end, first_address, keys, in_order})) continue;
    for (int token = begin; token < end; token += kSpanTokens)
      spans_.push_back({token, std::min(token + kSpanTokens, end), first_address, keys, in_order});
  }
  int64_t scores = 1;
  for (const Span& span : spans_) scores += int64_t(span.end - span.begin) * span.keys * cache.heads;
  const int spans = int(spans_.size());
  part_spans_ = int(std::clamp<int64_t>(kPartScores * threads * spans / scores, std::min(divide_up(8 * threads, cache.heads), spans), spans));
}

// Beams share most of their keys, so they take each head together, while those are in cache.
bool AttentionPlan::joins_beams(const Span& next) {
  if (spans_.empty() || next.end - next.begin > 1) return false;
  Span& last = spans_.back();
  const int beams = last.end - last.begin;
  if ((beams > 1 && !last.stride) || beams == kSpanBeams || last.keys != next.keys ||
      addresses_.rows[last.first_address] != addresses_.rows[next.first_address])
    return false;
  last.end = next.end;
  last.in_order &= next.in_order;
  last.stride = round_up(next.keys, kMaxLanes);
  return true;
}

// A span and some of its key heads.
struct AttentionPlan::Task {
  const AttentionPlan& plan;
  const Cache& cache;
  const Span& span;
  int layer, first_head, end_head;
  int group;  // query heads per key head
  float scale;
  int window;
  Rows queries, out;
  Scratch& scratch;

  int queries_per_head() const { return (span.end - span.begin) * group; }

  int first_seen(int token) const { return window ? std::max(plan.batch_->positions[token] + 1 - window, 0) : 0; }
  // The keys before a span's windows are left out, in whole tiles, so that the others' sums stay the same.
  int skipped(const Span& of) const { return first_seen(of.begin) / kIntegerKeyTile * kIntegerKeyTile; }

  AttentionQuery query(int key_head, int index, const DistanceBias& bias) const {
    const int token = span.begin + index / group, skip = skipped(span), position = plan.batch_->positions[token] - skip;
    const int head = key_head * group + index % group, column = head * cache.head_size;
    const int visible = plan.scope_ == Scope::causal ? position + 1 : span.keys;
    return {queries[token] + column, out[token] + column, first_seen(token) - skip, visible, position, bias.centre(head), index / group};
  }

  // The keys of a head, or after the last head, of the next span.
  IntegerKeys keys_of(int key_head) const {
    const bool is_past = key_head == cache.heads;
    const Span& next = is_past && &span != &plan.spans_.back() ? *(&span + 1) : span;
    const Addresses& all = plan.addresses_;
    const int skip = skipped(next);
    return {.rows = &all.rows[next.first_address + skip],
            .scales = cache.quantized() ? &all.scales[next.first_address + skip] : nullptr,
            .offset = cache.key_offset(layer, is_past ? 0 : key_head),
            .count = next.keys - skip,
            .stride = next.stride,
            .lists = next.stride ? next.end - next.begin : 1,
            .in_order = next.in_order};
  }
};

void AttentionPlan::attend(Runtime& runtime, const Cache& cache, int layer, int heads, float scale, const DistanceBias& bias,
                           int window, Rows queries, Rows out, std::optional<int> part) const {
  const int first_span = part.value_or(0) * part_spans_, spans_left = int(spans_.size()) - first_span;
  const int spans = part ? std::min(part_spans_, spans_left) : spans_left;
  // A task takes all of a span's heads if that still leaves tasks to balance.
  const int wanted_tasks = batch_->tokens() > 4 * int(spans_.size()) ? spans * cache.heads : 8 * runtime.pool.size();
  const int task_heads = divide_up(cache.heads, divide_up(wanted_tasks, spans));
  const int tasks_per_span = divide_up(cache.heads, task_heads);

  runtime.pool.run(spans * tasks_per_span, [&](int index, int thread) {
    const int first_head = index % tasks_per_span * task_heads, end_head = std::min(first_head + task_heads, cache.heads);
    const Task task{*this, cache, spans_[first_span + index / tasks_per_span], layer, first_head, end_head,
                    heads / cache.heads, scale, window, queries, out, runtime.per_thread[thread]};
    if (cache.quantized()) attend_in_integers(task, bias);
    else attend_in_floats(task, bias);
  });
}

void AttentionPlan::attend_in_floats(const Task& task, const DistanceBias& bias) const {
  const Cache& cache = task.cache;
  AttentionBlock block;
  block.slots = task.keys_of(task.first_head).rows;
  block.head_stride = cache.key_offset(0, 1);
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
    const IntegerKeys ahead = task.keys_of(key_head + block.heads);
    block.next_slots = ahead.rows;
    block.next_key_offset = ahead.offset;
    for (int first = 0; first < per_head; first += kQueryBlock) {
      block.count = std::min(kQueryBlock, per_head - first);
      block.next_keys = first + kQueryBlock >= per_head ? ahead.count : 0;
      for (int h = 0; h < block.heads; ++h)
        for (int i = 0; i < block.count; ++i) block.queries[h * block.count + i] = task.query(key_head + h, first + i, bias);
      cache.runtime->kernels.attend(block);
    }
  }
}

void AttentionPlan::attend_in_integers(const Task& task, const DistanceBias& bias) const {
  const Cache& cache = task.cache;
  float* scratch = task.scratch.get<float>(kIntegerQueries * size_t(2 * cache.padded_size + kIntegerKeyTile));
  AttentionQuery queries[kIntegerQueries];
  for (int key_head = task.first_head; key_head < task.end_head; ++key_head)
    for (int first = 0; first < task.queries_per_head(); first += kIntegerQueries) {
      const int count = std::min(kIntegerQueries, task.queries_per_head() - first);
      for (int i = 0; i < count; ++i) queries[i] = task.query(key_head, first + i, bias);
      cache.runtime->kernels.attend_in_integers({
          .queries = queries,
          .count = count,
          .keys = task.keys_of(key_head),
          .ahead = task.keys_of(key_head + 1),
          .head_size = cache.head_size,
          .padded_size = cache.padded_size,
          .scale = task.scale,
          .reach = bias.reach(),
          .scratch = scratch,
      });
    }
}

}  // namespace shiftright
