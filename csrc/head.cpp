#include "head.h"

#include <algorithm>
#include <cmath>

namespace shiftright {
namespace {

constexpr int kRescored = 32;
constexpr int kChunkRows = 72;  // enough to hide the weight's trip from memory

// Applies the logits processors to a row in place, and remembers what it held.
class ProcessedRow {
 public:
  // Penalties see each score less `shift`: beams penalise log-probabilities, the others logits.
  ProcessedRow(LogitRow& row, const Processors& processors, float shift) : row_(row.values) {
    for (int token : processors.penalized) originals_.push_back({row_[token], token});
    for (auto [token, bias] : processors.biases) originals_.push_back({row_[token], token});
    for (auto [token, bias] : processors.biases) row.set(token, row_[token] + bias);
    std::vector<Scored> penalized;  // found first, so that a token that is listed twice pays once
    for (int token : processors.penalized) penalized.push_back({row_[token] - shift, token});
    for (auto [score, token] : penalized) row.set(token, (score < 0 ? score * processors.penalty : score / processors.penalty) + shift);
    for (int token : processors.banned) row.set(token, -INFINITY);
    for (auto [first, stop] : processors.banned_ranges) row.ban(first, stop);
    if (processors.pooled_from && row.outweighs_all_before(processors.pooled_from)) row.ban(0, processors.pooled_from);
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
  for (int thread = 0; thread < runtime()->pool.size(); ++thread) selectors_.emplace_back(vocabulary());
}

void Head::check(const RowQuery& query) const {
  const Filters& filters = query.filters;
  const auto known = [&](int token) { return token >= 0 && token < vocabulary(); };
  require(known(query.token) && std::ranges::all_of(query.processors.banned, known) &&
              std::ranges::all_of(query.processors.penalized, known),
          "a token id lies outside the vocabulary");
  for (auto [token, bias] : query.processors.biases) require(known(token) && std::abs(bias) < 1e20, "a bias is out of range");
  for (auto [first, stop] : query.processors.banned_ranges)
    require(first >= 0 && stop <= vocabulary(), "a range of tokens lies outside the vocabulary");
  require(known(query.processors.pooled_from), "a range of tokens lies outside the vocabulary");
  require(query.processors.penalty > 0 && std::isfinite(query.processors.penalty), "a penalty must be positive");
  require(query.kind != RowQuery::Kind::best || (query.count > 0 && std::isfinite(query.total)),
          "the best tokens need a positive count and finite totals");
  require(filters.temperature >= 0 && filters.top_k >= 0 && filters.top_p > 0 && filters.top_p <= 1 &&
              filters.min_p <= 1 && query.uniform >= 0 && query.uniform < 1,
          "a sampling setting is out of range");
}

void Head::answer(Rows hidden, std::span<const int> rows, std::span<RowQuery> queries) {
  require(rows.size() == queries.size(), "the queries do not cover the output rows");
  for (const RowQuery& query : queries) check(query);
  if (rows.empty()) return;

  Runtime& runtime = *weight_->runtime();
  const int total = int(rows.size());
  const int chunk = round_up(divide_up(total, divide_up(total, kChunkRows)), runtime.kernels.tile_rows);
  const size_t input_stride = Rows::stride_for(width()), logit_stride = LogitRow::stride_for(vocabulary());
  const Rows inputs{runtime.logits.get<float>(chunk * (input_stride + logit_stride)), input_stride};
  const Rows logits{inputs[chunk], logit_stride};

  for (int first = 0; first < total; first += chunk) {
    const int count = std::min(chunk, total - first);
    runtime.pool.for_rows(count, [&](int i, int) {
      runtime.kernels.widen(reinterpret_cast<char*>(hidden[rows[first + i]]), Element::float32, width(), scale_, inputs[i]);
    });
    const auto row = [&](int i) { return LogitRow(runtime.kernels, logits[i], vocabulary()); };
    weight_->apply(inputs, count, Activation::none, nullptr, logits, [&](int i, int column) { row(i).summarize_segment(column); });
    runtime.pool.run(count, [&](int i, int thread) { answer_row(inputs[i], row(i), queries[first + i], selectors_[thread]); });
  }
}

Softmax Head::rescore(const float* hidden, LogitRow& logits, std::span<Scored> tokens) const {
  constexpr size_t kAhead = 2;
  const int row_bytes = width() * element_bytes(exact_.element);
  const Softmax rough = logits.summarized_softmax();
  double sum = rough.sum;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (i + kAhead < tokens.size())
      for (int at = 0; at < row_bytes; at += 64) __builtin_prefetch(exact_.row(tokens[i + kAhead].token) + at);
    auto& [score, token] = tokens[i];
    sum -= std::exp(score - rough.top);
    score = logits.kernels.dot(hidden, exact_.row(token), exact_.element, width()) + weight_->bias(token);
    sum += std::exp(score - rough.top);
    logits.set(token, score);
  }
  // A large correction would lose digits to cancellation, or overflow.
  return sum > rough.sum / 4 && sum < rough.sum * 4 ? Softmax{rough.top, sum} : logits.current_softmax();
}

void Head::answer_row(const float* hidden, LogitRow logits, RowQuery& query, Selector& selector) const {
  const Softmax model =
      weight_->quantized() ? rescore(hidden, logits, selector.leaders(logits, kRescored)) : logits.summarized_softmax();
  const float log_sum = model.log_sum();
  const auto logprob = [&](float logit) { return std::min(logit - model.top - log_sum, 0.f); };

  if (query.kind == RowQuery::Kind::everything) {
    std::copy_n(logits.values, vocabulary(), query.logits);
  } else if (!std::isfinite(model.top + log_sum)) {
    query.candidates = {{INFINITY, 0, NAN}};
  } else if (query.kind == RowQuery::Kind::given) {
    query.candidates = {{0, query.token, logprob(logits.values[query.token])}};
  } else if (query.kind == RowQuery::Kind::draw) {
    const ProcessedRow processed(logits, query.processors, 0);
    const int token = selector.draw(logits, query.filters, query.uniform);
    if (token >= 0) query.candidates = {{0, token, logprob(processed.original(token))}};
  } else {
    const ProcessedRow processed(logits, query.processors, model.top + log_sum);
    const Softmax after = query.renormalize ? logits.current_softmax() : model;
    const float after_log_sum = after.log_sum();
    const std::vector<Scored>& best = selector.leaders(logits, query.count);
    query.candidates.reserve(best.size());
    for (Scored s : best)
      if (const float score = s.score - after.top - after_log_sum + query.total; std::isfinite(score))
        query.candidates.push_back({score, s.token, logprob(processed.original(s.token))});
  }
}

}  // namespace shiftright
