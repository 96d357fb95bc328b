// Choosing tokens from one row of logits, without sorting the vocabulary.
#pragma once

#include <vector>

#include "kernels.h"

namespace shiftright {

struct Scored {
  float score;
  int token;

  // Best first; the lower id wins a tie.
  bool operator<(const Scored& other) const { return score != other.score ? score > other.score : token < other.token; }
};

// One thread's working memory, pointed at one row after another.
class Selector {
 public:
  Selector(const Kernels& kernels, int vocabulary);

  int padded_size() const { return padded_size_; }

  // The `count` best finite scores in token order, and any ties with the last of them.
  // `floor`, if known, is a score that at least `count` tokens reach.
  std::vector<Scored>& leaders(const float* row, int count);
  std::vector<Scored>& leaders(const float* row, int count, float floor);

  // The token at `uniform` in the distribution of shiftright.sampling.probabilities; -1 if it is empty.
  int draw(const float* row, double temperature, int top_k, double top_p, double uniform);

 private:
  void keep_nucleus(double mass);

  const Kernels& kernels_;
  int padded_size_;
  std::vector<float> maxima_, weights_;
  std::vector<int32_t> indices_;
  std::vector<Scored> found_, ranked_;
};

}  // namespace shiftright
