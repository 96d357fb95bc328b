#include "selection.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

#include "support.h"

namespace shiftright {

constexpr double kTopPTolerance = 1e-6;  // as in shiftright.sampling

void Filters::check(double uniform) const {
  require(temperature >= 0 && top_k >= 0 && top_p > 0 && top_p <= 1 && min_p <= 1 && typical_p > 0 && typical_p <= 1 &&
              epsilon_cutoff < 1 && uniform >= 0 && uniform < 1,
          "a sampling setting is out of range");
}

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

double Selector::found_weight() const {
  double total = 0;
  for (Scored s : found_) total += weights_[s.token];
  return total;
}

// Keeps the fewest of `found_`, by highest rank, whose weights reach `mass`, by halving the undecided range.
template <class Rank>
void Selector::keep_mass(double mass, Rank rank) {
  const auto ranked = [&](Scored s) { return Scored{rank(s.score), s.token}; };
  ranked_.resize(found_.size());
  std::ranges::transform(found_, ranked_.begin(), ranked);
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
  std::erase_if(found_, [&, last = *low](Scored s) { return last < ranked(s); });
}

void Selector::keep_typical(double share) {
  double total = 0, expected = 0;
  float top = -INFINITY;
  for (Scored s : found_) {
    total += weights_[s.token];
    expected += weights_[s.token] * double(s.score);
    top = std::max(top, s.score);
  }
  expected /= total;
  // Tokens this light weigh less than 1 - share together. If they also rank after the best, none is kept.
  const double lightest = (1 - share) * total / found_.size(), farthest = expected - std::abs(top - expected);
  std::erase_if(found_, [&](Scored s) { return s.score < farthest && weights_[s.token] < lightest; });
  keep_mass((share - kTopPTolerance) * total, [=](float score) { return -float(std::abs(score - expected)); });
}

void Selector::keep_above_epsilon(double epsilon) {
  const float best = std::min_element(found_.begin(), found_.end())->score;
  std::erase_if(found_, [&, least = epsilon * found_weight()](Scored s) { return weights_[s.token] < least && s.score < best; });
}

int Selector::draw(const LogitRow& row, Filters filters, double uniform) {
  const auto [temperature, top_k, top_p, min_p, typical_p, epsilon] = filters;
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
    double cutoff = std::max((1 - top_p) * total / row.size, min_p);
    if (cutoff <= 0 && typical_p == 1) cutoff = epsilon * total;  // no other filter changes the total
    const float lightest = std::clamp(float(cutoff), FLT_MIN, 1.f);
    found_.resize(row.kernels.find_at_least(weights_.data(), row.size, lightest, indices_.data()));
    for (size_t i = 0; i < found_.size(); ++i) found_[i] = {row.values[indices_[i]], indices_[i]};
  }
  if (found_.empty()) return -1;
  if (top_p < 1) keep_mass((top_p - kTopPTolerance) * total, std::identity{});
  if (min_p > 0) std::erase_if(found_, [&](Scored s) { return weights_[s.token] < filters.min_p; });
  if (typical_p < 1) keep_typical(typical_p);
  if (epsilon > 0) keep_above_epsilon(epsilon);

  double remaining = uniform * found_weight();
  for (Scored s : found_)
    if ((remaining -= weights_[s.token]) < 0) return s.token;
  return found_.back().token;
}

}  // namespace shiftright
