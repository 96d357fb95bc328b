// Keys and values, one slot per token. Each slot links to the slot of the token before it, so a
// sequence is named by its last slot and beams share their common prefix.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "batch.h"
#include "runtime.h"

namespace shiftright {

// Of each key's row in the first layer and head, and in int8, of its scale.
struct Addresses {
  std::vector<char*> rows, scales;
};

struct Trace {
  int keys;
  bool in_order;  // key i is in slot i % kPageSlots of its page, with its neighbours
};

// Passes on several runtimes may use it at once, as long as none writes a slot that another uses.
class Cache {
 public:
  Cache(std::shared_ptr<Runtime> runtime, int layers, int heads, int head_size, Element element);

  // Makes room for the batch's slots, and links each to the one before it.
  void link(const Batch& batch);
  // Appends the addresses of the sequence that ends at `last`, in order.
  Trace trace(int last, Addresses& addresses) const;
  // The addresses of these slots, which have been linked.
  Addresses locate(const std::vector<int>& slots) const;
  // Writes one of the located slots. Meanwhile it fetches the scattered lines of the next.
  void store(int layer, const Addresses& slots, size_t index, const float* keys, const float* values, Scratch& memory) const;
  // Writes one head's keys of the sequence that ends at `last` to [length][head_size].
  void read_keys(int last, int layer, int head, int length, float* out) const;

  // A page is [layer][head][keys, values][slot][padded_size], so a head's keys lie together.
  // In int8, each head's rows are followed by their scales, [keys, values][slot].
  size_t key_offset(int layer, int head) const { return (size_t(layer) * heads + head) * head_bytes_; }
  size_t value_offset(int layer, int head) const { return key_offset(layer, head) + kPageSlots * row_bytes_; }
  size_t page_bytes() const { return key_offset(layers, 0); }
  bool quantized() const { return element == Element::int8; }

  const std::shared_ptr<Runtime> runtime;
  const int layers, heads, head_size, padded_size;
  const Element element;

 private:
  struct Link {
    int previous = -1;
    int length = 0;  // of the sequence that ends here; 0 if never written
  };

  char* address(int slot) const { return pages_[slot / kPageSlots].get() + slot % kPageSlots * row_bytes_; }
  char* scale_address(int slot) const;
  void prefetch(int layer, int head, const char* row, const char* scale) const;
  int length_at(int slot) const;

  size_t row_bytes_, head_bytes_;
  mutable std::mutex mutex_;  // for the rest
  Arena arena_;
  std::vector<Memory> pages_;
  std::vector<Link> links_;
};

}  // namespace shiftright
