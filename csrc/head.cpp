#include "head.h"

#include <algorithm>
#include <cmath>

namespace shiftright {
namespace {

constexpr int kRescored = 32;
constexpr int kChunkRows = 72;  // enough to hide the weight's trip from memory

// Edits a row in place, and remembers what it held.
class EditedRow {
 public:
  // Penalties see each score less `shift`: beams penalise log-probabilities, the others logits.
  EditedRow(float* row, const Edits& edits, float shift) : row_(row) {
    for (int token : edits.penalized) originals_.push_back({row[token], token});
    for (Scored original : originals_) {
      const float score = original.score - shift;
      row[original.token] = (score < 0 ? score * edits.penalty : score / edits.penalty) + shift;
    }
    for (int token : edits.banned) row[token] = -INFINITY;
  }

  float original(int token) const {
    const auto found = std::ranges::find(originals_, token, &Scored::token);
    return found == originals_.end() ? row_[token] : found->score;
  }

 private:
  const float* row_;
  std::vector<Scored> originals_;
};

}  // namespace

Head::Head(std::shared_ptr<Linear> weight, Matrix exact, float scale)
    : weight_(std::move(weight)), exact_(std::move(exact)), scale_(scale) {
  require(!weight_->gated() && !exact_.transposed && exact_.rows == vocabulary() && exact_.columns == width(),
          "the head's two matrices differ in shape");
  for (int thread = 0; thread < runtime()->pool.size(); ++thread) selectors_.emplace_back(runtime()->kernels, vocabulary());
}

void Head::check(const RowQuery& query) const {
  const auto known = [&](int token) { return token >= 0 && token < vocabulary(); };
  require(known(query.token) && std::ranges::all_of(query.edits.banned, known) &&
              std::ranges::all_of(query.edits.penalized, known),
          "a token id lies outside the vocabulary");
  require(query.edits.penalty > 0 && std::isfinite(query.edits.penalty), "a penalty must be positive");
  require(query.kind != RowQuery::Kind::best || (query.count > 0 && std::isfinite(query.total)),
          "the best tokens need a positive count and finite totals");
  require(query.temperature >= 0 && query.top_k >= 0 && query.top_p > 0 && query.top_p <= 1 && query.uniform >= 0 &&
              query.uniform < 1,
          "a sampling setting is out of range");
}

void Head::answer(Rows hidden, std::span<const int> rows, std::span<RowQuery> queries) {
  require(rows.size() == queries.size(), "the queries do not cover the output rows");
  for (const RowQuery& query : queries) check(query);
  if (rows.empty()) return;

  Runtime& runtime = *weight_->runtime();
  const int total = int(rows.size());
  const int chunk = round_up(divide_up(total, divide_up(total, kChunkRows)), runtime.kernels.tile_rows);
  const size_t input_stride = Rows::stride_for(width()), logit_stride = Rows::stride_for(vocabulary());
  const Rows inputs{runtime.logits.get<float>(chunk * (input_stride + logit_stride)), input_stride};
  const Rows logits{inputs[chunk], logit_stride};

  for (int first = 0; first < total; first += chunk) {
    const int count = std::min(chunk, total - first);
    runtime.pool.for_rows(count, [&](int i, int) {
      runtime.kernels.widen(reinterpret_cast<char*>(hidden[rows[first + i]]), Element::float32, width(), scale_, inputs[i]);
    });
    weight_->apply(inputs, count, Activation::none, nullptr, logits);
    runtime.pool.run(count, [&](int i, int thread) { answer_row(inputs[i], logits[i], queries[first + i], selectors_[thread]); });
  }
}

void Head::rescore(const float* hidden, float* logits, std::span<Scored> tokens) const {
  const int row_bytes = width() * element_bytes(exact_.element);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (i + 1 < tokens.size())
      for (int at = 0; at < row_bytes; at += 64) __builtin_prefetch(exact_.row(tokens[i + 1].token) + at);
    const int token = tokens[i].token;
    logits[token] = tokens[i].score =
        runtime()->kernels.dot(hidden, exact_.row(token), exact_.element, width()) + weight_->bias(token);
  }
}

void Head::answer_row(const float* hidden, float* logits, RowQuery& query, Selector& selector) const {
  std::fill(logits + vocabulary(), logits + selector.padded_size(), -INFINITY);
  std::vector<Scored>& leaders = selector.leaders(logits, weight_->quantized() ? kRescored : std::max(query.count, 1));
  if (weight_->quantized()) rescore(hidden, logits, leaders);
  if (query.kind == RowQuery::Kind::everything) {
    std::copy_n(logits, vocabulary(), query.logits);
    return;
  }

  float top = -INFINITY;
  for (Scored leader : leaders) top = std::max(top, leader.score);
  const float log_sum = float(std::log(runtime()->kernels.sum_exp(logits, selector.padded_size(), top, 1, nullptr)));
  const auto logprob = [&](float logit) { return logit - top - log_sum; };
  if (!std::isfinite(top + log_sum)) {
    query.candidates = {{INFINITY, 0, NAN}};
  } else if (query.kind == RowQuery::Kind::given) {
    query.candidates = {{0, query.token, logprob(logits[query.token])}};
  } else if (query.kind == RowQuery::Kind::draw) {
    const EditedRow edited(logits, query.edits, 0);
    const int token = selector.draw(logits, query.temperature, query.top_k, query.top_p, query.uniform);
    if (token >= 0) query.candidates = {{0, token, logprob(edited.original(token))}};
  } else {
    const EditedRow edited(logits, query.edits, top + log_sum);
    // The leaders, as edited, give a floor that spares one pass over the row.
    float floor = -INFINITY;
    if (leaders.size() >= size_t(query.count)) {
      for (Scored& leader : leaders) leader.score = logits[leader.token];
      std::nth_element(leaders.begin(), leaders.begin() + query.count - 1, leaders.end());
      floor = leaders[query.count - 1].score;
    }
    const auto& best = floor > -INFINITY ? selector.leaders(logits, query.count, floor) : selector.leaders(logits, query.count);
    query.candidates.reserve(best.size());
    for (Scored s : best) query.candidates.push_back({logprob(s.score) + query.total, s.token, logprob(edited.original(s.token))});
  }
}

}  // namespace shiftright
