#include "selection.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

#include "support.h"

namespace shiftright {

constexpr double kTopPTolerance = 1e-6;  // as in shiftright.sampling

Selector::Selector(const Kernels& kernels, int vocabulary)
    : kernels_(kernels), padded_size_(round_up(vocabulary, kScanBlock)), weights_(padded_size_), indices_(padded_size_) {}

// `count` groups reach the count-th largest group maximum, so that many tokens do, and few more.
std::vector<Scored>& Selector::leaders(const float* row, int count) {
  count = std::min(count, padded_size_);
  maxima_.resize(std::min(round_up(4 * count, kScanBlock), padded_size_));
  kernels_.group_maxima(row, padded_size_, int(maxima_.size()), maxima_.data());
  std::ranges::nth_element(maxima_, maxima_.begin() + count - 1, std::greater{});
  return leaders(row, count, maxima_[count - 1]);
}

std::vector<Scored>& Selector::leaders(const float* row, int count, float floor) {
  found_.resize(kernels_.find_at_least(row, padded_size_, std::max(floor, -FLT_MAX), indices_.data()));
  for (size_t i = 0; i < found_.size(); ++i) found_[i] = {row[indices_[i]], indices_[i]};
  if (found_.size() > size_t(count)) {
    ranked_ = found_;
    std::nth_element(ranked_.begin(), ranked_.begin() + count - 1, ranked_.end());
    std::erase_if(found_, [last = ranked_[count - 1].score](Scored s) { return s.score < last; });
  }
  return found_;
}

// Keeps the fewest best of `found_` whose weights reach `mass`, by halving the undecided range.
void Selector::keep_nucleus(double mass) {
  ranked_ = found_;
  auto low = ranked_.begin(), high = ranked_.end();
  while (high - low > 1) {
    const auto middle = low + (high - low) / 2;
    std::nth_element(low, middle, high);
    double better = 0;
    for (auto it = low; it != middle; ++it) better += weights_[it->token];
    if (better >= mass) {
      high = middle;
    } else {
      mass -= better;
      low = middle;
    }
  }
  std::erase_if(found_, [last = *low](Scored s) { return last < s; });
}

int Selector::draw(const float* row, double temperature, int top_k, double top_p, double uniform) {
  if (leaders(row, std::max(top_k, 1)).empty()) return -1;
  const Scored best = *std::min_element(found_.begin(), found_.end());
  if (temperature * FLT_MAX <= 1) return best.token;
  const float factor = std::max(float(1 / temperature), FLT_MIN);

  double total = 0;
  if (top_k > 0) {
    for (Scored s : found_) total += weights_[s.token] = std::exp((s.score - best.score) * factor);
  } else {
    total = kernels_.sum_exp(row, padded_size_, best.score, factor, weights_.data());
    // All tokens lighter than this weigh less than 1 - top_p together, so none is in the nucleus.
    const float lightest = std::clamp(float((1 - top_p) * total / padded_size_), FLT_MIN, 1.f);
    found_.resize(kernels_.find_at_least(weights_.data(), padded_size_, lightest, indices_.data()));
    for (size_t i = 0; i < found_.size(); ++i) found_[i] = {row[indices_[i]], indices_[i]};
  }
  if (found_.empty()) return -1;
  if (top_p < 1) keep_nucleus((top_p - kTopPTolerance) * total);

  double kept = 0;
  for (Scored s : found_) kept += weights_[s.token];
  double remaining = uniform * kept;
  for (Scored s : found_)
    if ((remaining -= weights_[s.token]) < 0) return s.token;
  return best.token;
}

}  // namespace shiftright
