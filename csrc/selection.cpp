#include "selection.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

#include "support.h"

namespace shiftright {

constexpr double kTopPTolerance = 1e-6;  // as in shiftright.sampling

// `count` groups of blocks reach the count-th largest group maximum, so that many tokens do.
std::vector<Scored>& Selector::leaders(const LogitRow& row, int count) {
  if (count > row.blocks) return leaders(row, count, -INFINITY);
  const int groups = std::min(round_up(2 * count, kMaxLanes), row.blocks);
  maxima_.assign(groups, -INFINITY);
  for (int first = 0; first < row.blocks; first += groups)
    for (int i = 0, end = std::min(groups, row.blocks - first); i < end; ++i)
      maxima_[i] = row.maxima[first + i] > maxima_[i] ? row.maxima[first + i] : maxima_[i];
  std::ranges::nth_element(maxima_, maxima_.begin() + count - 1, std::greater{});
  return leaders(row, count, maxima_[count - 1]);
}

std::vector<Scored>& Selector::leaders(const LogitRow& row, int count, float floor) {
  floor = std::max(floor, -FLT_MAX);
  if (indices_.size() < size_t(row.size)) indices_.resize(row.size);
  const int blocks = row.kernels.find_at_least(row.maxima, LogitRow::padded(row.blocks), floor, indices_.data());
  for (int i = 0; i < blocks; ++i)
    for (int at = 0; at < kScanBlock; at += 16) __builtin_prefetch(row.values + indices_[i] * kScanBlock + at);
  found_.clear();
  for (int i = 0; i < blocks; ++i) {
    int32_t within[kScanBlock];
    const int first = indices_[i] * kScanBlock, hits = row.kernels.find_at_least(row.values + first, kScanBlock, floor, within);
    for (int hit = 0; hit < hits; ++hit) found_.push_back({row.values[first + within[hit]], first + within[hit]});
  }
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

int Selector::draw(const LogitRow& row, Filters filters, double uniform) {
  const auto [temperature, top_k, top_p, min_p] = filters;
  if (leaders(row, std::max(top_k, 1)).empty()) return -1;
  const Scored best = *std::min_element(found_.begin(), found_.end());
  if (temperature * FLT_MAX <= 1) return best.token;
  const float factor = std::max(float(1 / temperature), FLT_MIN);

  if (weights_.size() < size_t(row.size)) weights_.resize(row.size);
  double total = 0;
  if (top_k > 0) {
    for (Scored s : found_) total += weights_[s.token] = std::exp((s.score - best.score) * factor);
  } else {
    total = row.kernels.sum_exp(row.values, row.size, best.score, factor, weights_.data());
    // All tokens lighter than this weigh less than 1 - top_p together, so none is in the nucleus.
    const float lightest = std::clamp(float((1 - top_p) * total / row.size), FLT_MIN, 1.f);
    found_.resize(row.kernels.find_at_least(weights_.data(), row.size, lightest, indices_.data()));
    for (size_t i = 0; i < found_.size(); ++i) found_[i] = {row.values[indices_[i]], indices_[i]};
  }
  if (found_.empty()) return -1;
  if (top_p < 1) keep_nucleus((top_p - kTopPTolerance) * total);
  if (min_p > 0) std::erase_if(found_, [&](Scored s) { return weights_[s.token] < filters.min_p; });

  double kept = 0;
  for (Scored s : found_) kept += weights_[s.token];
  double remaining = uniform * kept;
  for (Scored s : found_)
    if ((remaining -= weights_[s.token]) < 0) return s.token;
  return best.token;
}

}  // namespace shiftright
