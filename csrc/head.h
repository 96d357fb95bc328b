// The output head fused with selection: logits exist for a few rows at a time.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "linear.h"
#include "recent_rows.h"
#include "selection.h"

namespace shiftright {

struct Processors {
  std::vector<int> banned, penalized;
  float penalty = 1;
  std::vector<std::pair<int, float>> biases = {};
  std::vector<std::pair<int, int>> banned_ranges = {};
  int pooled_from = 0;
  std::vector<uint8_t> allowed = {};  // if any, a bit per token, padded to whole blocks
};

struct Candidate {
  float score;
  int token;
  float logprob;  // the model's own, before the logits processors
};

// What search wants from one row of logits; decoding/queries.py describes the kinds.
struct RowQuery {
  enum class Kind { best, draw, given, everything } kind;
  Processors processors = {};
  int count = 0;             // best
  float total = 0;           // best: added to each score
  bool renormalize = false;  // best
  RecentRows* recent = nullptr;  // best: those of its search, if it may share the head with them
  Filters filters = {};      // draw
  double uniform = 0;        // draw
  int token = 0;            // given
  float* logits = nullptr;  // everything: [vocabulary]
  int likeliest_count = 0;  // any kind
  // The answer. A row whose logits are not finite gets one candidate with a NaN log-probability.
  std::vector<Candidate> candidates = {};
  std::vector<Candidate> likeliest = {};  // best first
};

class Head {
 public:
  // With an int8 `weight`, the best logits of each row are recomputed from `exact`.
  Head(std::shared_ptr<Linear> weight, Matrix exact, float scale);
  // `sketch` gives a sample of a row's centred logits, by which rows are compared.
  void share(std::shared_ptr<Linear> sketch, Sharing sharing);

  int width() const { return weight_->inputs(); }
  int vocabulary() const { return weight_->width(); }
  const std::shared_ptr<Runtime>& runtime() const { return weight_->runtime(); }

  // Answers queries[i] from hidden[rows[i]].
  void answer(Runtime& runtime, Rows hidden, std::span<const int> rows, std::span<RowQuery> queries) const;

 private:
  void check(const RowQuery& query) const;
  std::vector<Loan> find_loans(Runtime& runtime, Rows inputs, std::span<const RowQuery> queries) const;
  void answer_whole(const float* hidden, LogitRow logits, RowQuery& query, WholeRow* noted, Selector& selector) const;
  void answer_shared(const float* hidden, const Loan& loan, RowQuery& query, Selector& selector, Scratch& scratch) const;
  void score_exactly(const float* hidden, std::span<const int> tokens, float* logits) const;
  Softmax rescore(const float* hidden, LogitRow& logits, std::span<const Scored> leaders) const;

  std::shared_ptr<Linear> weight_, sketch_;
  Matrix exact_;
  float scale_;
  Sharing sharing_;
};

}  // namespace shiftright
