// The rows of one search that got the whole output head. A later row that is like one of them
// needs only their best tokens.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "kernels.h"

namespace shiftright {

// backends/cpu/weights.py has the values, and what they mean.
struct Sharing {
  float least_likeness = 1, least_lender_likeness = 1;
  int tokens = 0, rows = 0;
};

struct WholeRow {
  std::vector<float> sketch;  // of its centred logits, with length 1
  std::vector<int> tokens;    // its best
  float log_rest = 0;         // the other tokens' probability, over theirs
};

// What a row takes from the recent ones: nothing, if it gets the whole head and is itself noted.
struct Loan {
  std::vector<std::shared_ptr<const WholeRow>> lenders;  // the most alike first
  std::shared_ptr<WholeRow> own;
};

class RecentRows {
 public:
  // A lender may be a row of the same step, whose tokens are not known yet.
  Loan borrow(const Kernels& kernels, const float* sketch, int size, const Sharing& sharing, bool may_borrow);

 private:
  std::deque<std::shared_ptr<const WholeRow>> rows_;
};

}  // namespace shiftright
