// The packed batch of transformer/ops.py, which describes the fields.
#pragma once

#include <algorithm>
#include <vector>

#include "support.h"

namespace shiftright {

struct Batch {
  std::vector<int> token_ids, positions, slots;       // per token
  std::vector<int> offsets;                           // per sequence, and one more
  std::vector<int> previous_slots, memory_slots;      // per sequence
  std::vector<int> output_rows;
  Rows frames = {};  // per token, if given, with nothing between the rows
  std::vector<int> prompt_lengths = {};  // per sequence, if given

  int tokens() const { return int(token_ids.size()); }
  int sequences() const { return int(offsets.size()) - 1; }

  int sequence_of(int token) const { return int(std::ranges::upper_bound(offsets, token) - offsets.begin()) - 1; }

  // Token ids and slots are checked by the tables and caches that they index.
  void check() const {
    const auto all_below = [](const std::vector<int>& values, int limit) {
      return std::ranges::all_of(values, [=](int value) { return value >= 0 && value < limit; });
    };
    require(!token_ids.empty() && token_ids.size() <= kMaxTokens, "a batch has too few or too many tokens");
    require(positions.size() == token_ids.size() && slots.size() == token_ids.size(),
            "a batch needs a position and a slot per token");
    require(offsets.size() >= 2 && offsets.front() == 0 && offsets.back() == tokens() &&
                std::ranges::adjacent_find(offsets, std::greater_equal{}) == offsets.end(),
            "sequence offsets must rise from 0 to the number of tokens");
    require(previous_slots.size() == size_t(sequences()) && memory_slots.size() == size_t(sequences()),
            "a batch needs a previous slot and a memory slot per sequence");
    require(prompt_lengths.empty() || prompt_lengths.size() == size_t(sequences()), "a batch needs all prompt lengths or none");
    require(all_below(positions, kMaxTokens), "a position is out of range");
    require(output_rows.size() <= kMaxTokens && all_below(output_rows, tokens()), "an output row is out of range");
  }
};

}  // namespace shiftright
