// Keys and values, one slot per token. Each slot links to the slot of the token before it, so a
// sequence is named by its last slot and beams share their common prefix.
#pragma once

#include <memory>
#include <vector>

#include "batch.h"
#include "runtime.h"

namespace shiftright {

class Cache {
 public:
  static constexpr int kPageSlots = 16;

  Cache(std::shared_ptr<Runtime> runtime, int layers, int heads, int head_size, Element element);

  // Makes room for the batch's slots, and links each to the one before it.
  void link(const Batch& batch);
  // Appends the addresses of the sequence that ends at `last`, in order, and returns their number.
  int trace(int last, std::vector<const char*>& addresses) const;
  void store(int layer, int slot, const float* keys, const float* values);

  // A page is [layer][head][keys, values][slot][padded_size], so a head's keys lie together.
  size_t key_offset(int layer, int head) const { return (size_t(layer) * heads + head) * 2 * kPageSlots * row_bytes_; }
  size_t value_offset(int layer, int head) const { return key_offset(layer, head) + kPageSlots * row_bytes_; }
  // An int16 page ends with more rows per slot, which hold each key's and value's scale.
  size_t scale_offset(int layer, int head) const {
    const size_t at = (size_t(layer) * heads + head) * 2 * sizeof(float);
    return key_offset(layers, 0) + at / row_bytes_ * kPageSlots * row_bytes_ + at % row_bytes_;
  }
  size_t page_bytes() const {
    if (element != Element::int16) return key_offset(layers, 0);
    return round_up(scale_offset(layers - 1, heads - 1) + 1, kPageSlots * row_bytes_);
  }

  const std::shared_ptr<Runtime> runtime;
  const int layers, heads, head_size, padded_size;
  const Element element;

 private:
  struct Link {
    int previous = -1;
    int length = 0;  // of the sequence that ends here; 0 if never written
  };

  char* address(int slot) const { return pages_[slot / kPageSlots].get() + slot % kPageSlots * row_bytes_; }
  int length_at(int slot) const;

  size_t row_bytes_;
  std::vector<Memory> pages_;
  std::vector<Link> links_;
};

}  // namespace shiftright
