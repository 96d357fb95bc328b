#include "cache.h"

#include <cmath>
#include <cstring>

#include "matrix.h"

namespace shiftright {

constexpr int kMaxSlots = 1 << 26;

Cache::Cache(std::shared_ptr<Runtime> runtime, int layers, int heads, int head_size, Element element)
    : runtime(std::move(runtime)), layers(layers), heads(heads), head_size(head_size),
      padded_size(round_up(std::clamp(head_size, 0, 4096), element == Element::int8 ? kRotationBlock : kMaxLanes)), element(element),
      row_bytes_(padded_size * element_bytes(element)),
      head_bytes_(2 * kPageSlots * (row_bytes_ + (quantized() ? sizeof(float) : 0))) {
  for (int size : {layers, heads, head_size}) require(size >= 1 && size <= 4096, "a cache dimension is out of range");
  require(element == Element::float32 || quantized(), "a cache holds float32 or int8");
}

char* Cache::scale_address(int slot) const {
  return pages_[slot / kPageSlots].get() + 2 * kPageSlots * row_bytes_ + slot % kPageSlots * sizeof(float);
}

int Cache::length_at(int slot) const {
  require(slot >= 0 && size_t(slot) < links_.size() && links_[slot].length > 0, "a cache slot is read before it is written");
  return links_[slot].length;
}

void Cache::link(const Batch& batch) {
  const std::lock_guard lock(mutex_);
  for (int sequence = 0; sequence < batch.sequences(); ++sequence) {
    int previous = batch.previous_slots[sequence];
    for (int token = batch.offsets[sequence]; token < batch.offsets[sequence + 1]; ++token) {
      const int slot = batch.slots[token], position = batch.positions[token];
      require(slot >= 0 && slot < kMaxSlots, "a cache slot is out of range");
      require(position == (previous == -1 ? 0 : length_at(previous)), "a position does not follow the previous slot's");
      const size_t page = slot / kPageSlots;
      if (page >= pages_.size()) {
        links_.resize((page + 1) * kPageSlots);
        pages_.resize(page + 1);
      }
      if (!pages_[page]) pages_[page] = arena_.take(page_bytes());
      links_[slot] = {previous, position + 1};
      previous = slot;
    }
  }
}

Trace Cache::trace(int last, Addresses& addresses) const {
  const std::lock_guard lock(mutex_);
  const int length = length_at(last);
  const size_t start = addresses.rows.size(), end = start + round_up(length, kMaxLanes);
  addresses.rows.resize(end, address(last));
  if (quantized()) addresses.scales.resize(end, scale_address(last));
  bool in_order = true;
  for (int index = length - 1, slot = last; index >= 0; --index, slot = links_[slot].previous) {
    require(length_at(slot) == index + 1, "a cache slot was overwritten while in use");
    addresses.rows[start + index] = address(slot);
    if (quantized()) addresses.scales[start + index] = scale_address(slot);
    in_order &= slot % kPageSlots == index % kPageSlots && (index % kPageSlots == 0 || links_[slot].previous == slot - 1);
  }
  return {length, in_order};
}

Addresses Cache::locate(const std::vector<int>& slots) const {
  const std::lock_guard lock(mutex_);
  Addresses addresses;
  for (int slot : slots) {
    length_at(slot);
    addresses.rows.push_back(address(slot));
    addresses.scales.push_back(scale_address(slot));
  }
  return addresses;
}

[[gnu::always_inline]] inline void Cache::prefetch(int layer, int head, const char* row, const char* scale) const {
  for (size_t at = 0; at < row_bytes_; at += 64) {
    __builtin_prefetch(row + key_offset(layer, head) + at, 1);
    __builtin_prefetch(row + value_offset(layer, head) + at, 1);
  }
  for (int half = 0; quantized() && half < 2; ++half)
    __builtin_prefetch(scale + key_offset(layer, head) + half * kPageSlots * sizeof(float), 1);
}

void Cache::store(int layer, const Addresses& slots, size_t index, const float* keys, const float* values, Scratch& memory) const {
  const Kernels& kernels = runtime->kernels;
  const size_t next = std::min(index + 1, slots.rows.size() - 1);
  char *const row = slots.rows[index], *const scale = slots.scales[index];
  for (int head = 0; head < heads; ++head, keys += head_size, values += head_size) {
    char *const key = row + key_offset(layer, head), *const value = row + value_offset(layer, head);
    prefetch(layer, head, slots.rows[next], slots.scales[next]);
    if (!quantized()) {  // the padding stays zero
      std::memcpy(key, keys, head_size * sizeof(float));
      std::memcpy(value, values, head_size * sizeof(float));
      continue;
    }
    float* scratch = memory.get<float>(padded_size);
    const float key_scale = kernels.round_key(keys, head_size, scratch, reinterpret_cast<int8_t*>(key));
    const float value_scale = kernels.quantize_unrotated(values, head_size, reinterpret_cast<int8_t*>(value));
    // Only the key shows a fault, so that it stays out of the queries that this token is masked from.
    const bool is_sound = std::isfinite(key_scale + value_scale);
    float* scales = reinterpret_cast<float*>(scale + key_offset(layer, head));
    scales[0] = is_sound ? key_scale : NAN;
    scales[kPageSlots] = is_sound ? value_scale : 0;
  }
}

void Cache::read_keys(int last, int layer, int head, int length, float* out) const {
  require(layer >= 0 && layer < layers && head >= 0 && head < heads, "the cache has no such layer or head");
  Addresses slots;
  require(trace(last, slots).keys == length, "the sequence has another length");
  const size_t offset = key_offset(layer, head);
  std::vector<float> restored(padded_size);
  for (int index = 0; index < length; ++index, out += head_size) {
    const char* key = slots.rows[index] + offset;
    for (int first = 0; quantized() && first < padded_size; first += kRotationBlock) {
      const float scale = *reinterpret_cast<const float*>(slots.scales[index] + offset);
      runtime->kernels.restore_key(reinterpret_cast<const int8_t*>(key) + first, scale, &restored[first]);
    }
    std::memcpy(out, quantized() ? static_cast<const void*>(restored.data()) : key, head_size * sizeof(float));
  }
}

}  // namespace shiftright
