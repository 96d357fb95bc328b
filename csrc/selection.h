// Choosing tokens from one row of logits, without sorting the vocabulary.
#pragma once

#include <vector>

#include "logit_row.h"

namespace shiftright {

struct Scored {
  float score;
  int token;

  // Best first; the lower id wins a tie.
  bool operator<(const Scored& other) const { return score != other.score ? score > other.score : token < other.token; }
};

struct Filters {
  double temperature = 0;
  int top_k = 0;
  double top_p = 1, min_p = 0, typical_p = 1, epsilon_cutoff = 0;

  void check(double uniform) const;
};

// One thread's working memory, pointed at one row after another.
class Selector {
 public:
  // The `count` best finite scores in token order, and any ties with the last of them.
  std::vector<Scored>& leaders(const LogitRow& row, int count);

  // The token at `uniform` in the distribution of shiftright.sampling.probabilities; -1 if it is empty.
  int draw(const LogitRow& row, Filters filters, double uniform);

 private:
  // `floor` is a score that at least `count` tokens reach.
  std::vector<Scored>& leaders(const LogitRow& row, int count, float floor);
  double found_weight() const;
  template <class Rank>
  void keep_mass(double mass, Rank rank);
  void keep_typical(double share);
  void keep_above_epsilon(double epsilon);

  std::vector<float> maxima_, weights_;
  std::vector<int32_t> indices_;
  std::vector<Scored> found_, ranked_;
};

}  // namespace shiftright
