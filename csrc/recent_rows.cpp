#include "recent_rows.h"

#include <cmath>

#include "support.h"

namespace shiftright {

Loan RecentRows::borrow(const Kernels& kernels, const float* sketch, int size, const Sharing& sharing, bool may_borrow) {
  const auto dot = [&](const float* other) { return kernels.dot(sketch, reinterpret_cast<const char*>(other), Element::float32, size); };
  const float scale = 1 / std::sqrt(dot(sketch));
  Loan loan;
  float nearest = -1;
  for (const auto& row : rows_) {
    require(row->sketch.size() == size_t(size), "the recent rows are another head's");
    const float likeness = dot(row->sketch.data()) * scale;  // the cosine
    if (!(likeness >= sharing.least_lender_likeness)) continue;
    loan.lenders.insert(likeness > nearest ? loan.lenders.begin() : loan.lenders.end(), row);
    nearest = std::max(nearest, likeness);
  }
  if (may_borrow && nearest >= sharing.least_likeness) return loan;

  auto own = std::make_shared<WholeRow>(WholeRow{.sketch = std::vector<float>(size), .tokens = {}});
  kernels.widen(reinterpret_cast<const char*>(sketch), Element::float32, size, scale, own->sketch.data());
  rows_.push_back(own);
  if (rows_.size() > size_t(sharing.rows)) rows_.pop_front();
  return {{}, own};
}

}  // namespace shiftright
