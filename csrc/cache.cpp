#include "cache.h"

#include <cmath>
#include <cstring>

#include "matrix.h"

namespace shiftright {

constexpr int kMaxSlots = 1 << 26;

Cache::Cache(std::shared_ptr<Runtime> runtime, int layers, int heads, int head_size, Element element)
    : runtime(std::move(runtime)), layers(layers), heads(heads), head_size(head_size),
      padded_size(round_up(std::clamp(head_size, 0, 4096), element == Element::int16 ? 2 * kMaxLanes : kMaxLanes)), element(element),
      row_bytes_(padded_size * element_bytes(element)) {
  for (int size : {layers, heads, head_size}) require(size >= 1 && size <= 4096, "a cache dimension is out of range");
  require(element == Element::float32 || element == Element::float16 ||
              (element == Element::int16 && this->runtime->kernels.attend_in_integers),
          "a cache holds float32, float16 or, where the processor gains by it, int16");
}

int Cache::length_at(int slot) const {
  require(slot >= 0 && size_t(slot) < links_.size() && links_[slot].length > 0, "a cache slot is read before it is written");
  return links_[slot].length;
}

void Cache::link(const Batch& batch) {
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
      if (!pages_[page]) pages_[page] = runtime->arena.take(page_bytes());
      links_[slot] = {previous, position + 1};
      previous = slot;
    }
  }
}

int Cache::trace(int last, std::vector<const char*>& addresses) const {
  const int length = length_at(last);
  const size_t start = addresses.size();
  addresses.resize(start + round_up(length, kMaxLanes), address(last));
  for (int index = length - 1, slot = last; index >= 0; --index, slot = links_[slot].previous) {
    require(length_at(slot) == index + 1, "a cache slot was overwritten while in use");
    addresses[start + index] = address(slot);
  }
  return length;
}

void Cache::store(int layer, int slot, const float* keys, const float* values) {
  const auto narrow = runtime->kernels.narrow;
  for (int head = 0; head < heads; ++head)  // asks for all of the scattered lines at once
    for (size_t at = 0; at < row_bytes_; at += 64) {
      __builtin_prefetch(address(slot) + key_offset(layer, head) + at, 1);
      __builtin_prefetch(address(slot) + value_offset(layer, head) + at, 1);
    }
  for (int head = 0; head < heads && element == Element::int16; ++head) {
    const auto round = runtime->kernels.round_to_int16;
    float scales[] = {round(keys + head * head_size, head_size, padded_size, false, address(slot) + key_offset(layer, head)),
                      round(values + head * head_size, head_size, padded_size, true, address(slot) + value_offset(layer, head))};
    // Only the key shows a fault, so that it stays out of the queries that this token is masked from.
    if (!std::isfinite(scales[0] + scales[1])) scales[0] = NAN, scales[1] = 0;
    std::memcpy(address(slot) + scale_offset(layer, head), scales, sizeof scales);
  }
  for (int head = 0; head < heads && element != Element::int16; ++head) {
    narrow(keys + head * head_size, head_size, padded_size, element, address(slot) + key_offset(layer, head));
    narrow(values + head * head_size, head_size, padded_size, element, address(slot) + value_offset(layer, head));
  }
}

}  // namespace shiftright
