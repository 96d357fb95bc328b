#include "head.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

namespace shiftright {
namespace {

constexpr int kRescored = 32, kRescoredAfterInt4 = 64;
constexpr int kTokensPerRescored = 768;  // after int4, a large vocabulary has more tokens that matter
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
    if (!processors.allowed.empty()) row.keep(processors.allowed.data());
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

// `model` is the softmax of the logits.
void select(LogitRow& logits, Softmax model, RowQuery& query, Selector& selector) {
  const float log_sum = model.log_sum();
  const auto logprob = [&](float logit) { return std::min(logit - model.top - log_sum, 0.f); };

  if (!std::isfinite(model.top + log_sum)) {
    query.candidates = {{INFINITY, 0, NAN}};
    return;
  }
  if (query.likeliest_count) {
    std::vector<Scored>& best = selector.leaders(logits, query.likeliest_count);
    std::sort(best.begin(), best.end());
    best.resize(std::min<size_t>(best.size(), query.likeliest_count));
    for (Scored s : best) query.likeliest.push_back({0, s.token, logprob(s.score)});
  }
  if (query.kind == RowQuery::Kind::everything) {
    return;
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

// The same for a row that has only these tokens, which are in order.
Processors renumbered(const Processors& processors, const std::vector<int>& tokens) {
  const auto among = [&](int token, auto use) {
    const auto found = std::ranges::lower_bound(tokens, token);
    if (found != tokens.end() && *found == token) use(int(found - tokens.begin()));
  };
  Processors own{.banned = {}, .penalized = {}, .penalty = processors.penalty};
  for (int token : processors.banned) among(token, [&](int at) { own.banned.push_back(at); });
  for (int token : processors.penalized) among(token, [&](int at) { own.penalized.push_back(at); });
  for (const auto& bias : processors.biases) among(bias.first, [&](int at) { own.biases.emplace_back(at, bias.second); });
  return own;
}

}  // namespace

Head::Head(std::shared_ptr<Linear> weight, Matrix exact, float scale)
    : weight_(std::move(weight)), exact_(std::move(exact)), scale_(scale) {
  require(!weight_->gated() && !exact_.transposed && exact_.rows == vocabulary() && exact_.columns == width(),
          "the head's two matrices differ in shape");
}

void Head::share(std::shared_ptr<Linear> sketch, Sharing sharing) {
  require(weight_->quantized() && sketch && runtime()->suits(*sketch->runtime()) && sketch->inputs() == width(),
          "the sketch does not fit the head");
  require(sharing.tokens > 0 && sharing.rows > 0 && sharing.least_lender_likeness > -1, "the head's sharing is out of range");
  sketch_ = std::move(sketch);
  sharing_ = sharing;
}

void Head::check(const RowQuery& query) const {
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
  require(query.processors.allowed.empty() || query.processors.allowed.size() * 8 >= size_t(LogitRow::padded(vocabulary())),
          "a mask is shorter than the vocabulary");
  require(query.likeliest_count >= 0, "a count of likeliest tokens is negative");
  query.filters.check(query.uniform);
}

void Head::answer(Runtime& runtime, Rows hidden, std::span<const int> rows, std::span<RowQuery> queries) const {
  require(rows.size() == queries.size(), "the queries do not cover the output rows");
  for (const RowQuery& query : queries) check(query);
  if (rows.empty()) return;

  const int total = int(rows.size());
  const size_t input_stride = Rows::stride_for(width()), logit_stride = LogitRow::stride_for(vocabulary());
  const int most = std::min(total, round_up(kChunkRows, runtime.kernels.tile_rows));
  const Rows inputs{runtime.logits.get<float>((total + most) * input_stride + most * logit_stride), input_stride};
  const Rows gathered{inputs[total], input_stride}, logits{gathered[most], logit_stride};
  runtime.pool.for_rows(total, [&](int i, int) {
    runtime.kernels.widen(reinterpret_cast<char*>(hidden[rows[i]]), Element::float32, width(), scale_, inputs[i]);
  });
  const std::vector<Loan> loans = find_loans(runtime, inputs, queries);
  std::vector<int> whole, shared;
  for (int i = 0; i < total; ++i) (loans[i].lenders.empty() ? whole : shared).push_back(i);

  const int wholes = int(whole.size());
  const int chunk = round_up(divide_up(wholes, std::max(divide_up(wholes, kChunkRows), 1)), runtime.kernels.tile_rows);
  for (int first = 0; first < wholes; first += chunk) {
    const int count = std::min(chunk, wholes - first);
    for (int i = 0; i < count; ++i) std::copy_n(inputs[whole[first + i]], width(), gathered[i]);
    const auto row = [&](int i) { return LogitRow(runtime.kernels, logits[i], vocabulary()); };
    weight_->apply(runtime, gathered, count, Activation::none, nullptr, logits, [&](int i, int column) { row(i).summarize_segment(column); });
    runtime.pool.run(count, [&](int i, int thread) {
      const int at = whole[first + i];
      answer_whole(gathered[i], row(i), queries[at], loans[at].own.get(), runtime.selectors[thread]);
    });
  }
  runtime.pool.run(int(shared.size()), [&](int i, int thread) {
    const int at = shared[i];
    answer_shared(inputs[at], loans[at], queries[at], runtime.selectors[thread], runtime.per_thread[thread]);
  });
}

std::vector<Loan> Head::find_loans(Runtime& runtime, Rows inputs, std::span<const RowQuery> queries) const {
  std::vector<Loan> loans(queries.size());
  if (!sketch_ || std::ranges::none_of(queries, [](const RowQuery& query) { return bool(query.recent); })) return loans;
  const size_t stride = Rows::stride_for(sketch_->width());
  const Rows sketches{runtime.sketches.get<float>(queries.size() * stride), stride};
  sketch_->apply(runtime, inputs, int(queries.size()), Activation::none, nullptr, sketches);
  for (size_t i = 0; i < queries.size(); ++i) {
    const RowQuery& query = queries[i];
    const Processors& processors = query.processors;
    // The borrowed tokens must be enough even if bans and penalties take the best of them.
    const size_t lowered = processors.banned.size() + (processors.penalty > 1 ? processors.penalized.size() : 0) +
                           std::ranges::count_if(processors.biases, [](const auto& bias) { return bias.second < 0; });
    const bool may_borrow = lowered + query.count <= size_t(sharing_.tokens) / 2 &&
                            processors.banned_ranges.empty() && !processors.pooled_from;
    if (query.recent && processors.allowed.empty() && !query.likeliest_count) loans[i] = query.recent->borrow(runtime.kernels, sketches[i], sketch_->width(), sharing_, may_borrow);
  }
  return loans;
}

void Head::score_exactly(const float* hidden, std::span<const int> tokens, float* logits) const {
  constexpr size_t kAhead = 2;
  const int row_bytes = width() * element_bytes(exact_.element);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (i + kAhead < tokens.size())
      for (int at = 0; at < row_bytes; at += 64) __builtin_prefetch(exact_.row(tokens[i + kAhead]) + at);
    logits[i] = runtime()->kernels.dot(hidden, exact_.row(tokens[i]), exact_.element, width()) + weight_->bias(tokens[i]);
  }
}

Softmax Head::rescore(const float* hidden, LogitRow& logits, std::span<const Scored> leaders) const {
  std::vector<int> tokens(leaders.size());
  std::ranges::transform(leaders, tokens.begin(), &Scored::token);
  std::vector<float> exact(tokens.size());
  score_exactly(hidden, tokens, exact.data());
  const Softmax rough = logits.summarized_softmax();
  double sum = rough.sum;
  for (size_t i = 0; i < tokens.size(); ++i) {
    sum -= std::exp(leaders[i].score - rough.top);
    sum += std::exp(exact[i] - rough.top);
    logits.set(tokens[i], exact[i]);
  }
  // A large correction would lose digits to cancellation, or overflow.
  return sum > rough.sum / 4 && sum < rough.sum * 4 ? Softmax{rough.top, sum} : logits.current_softmax();
}

void Head::answer_whole(const float* hidden, LogitRow logits, RowQuery& query, WholeRow* noted, Selector& selector) const {
  const int rescored = weight_->element() == Element::int4 ? std::max(kRescoredAfterInt4, vocabulary() / kTokensPerRescored) : kRescored;
  const Softmax model =
      weight_->quantized() ? rescore(hidden, logits, selector.leaders(logits, rescored)) : logits.summarized_softmax();
  if (noted) {
    double covered = 0;
    for (Scored s : selector.leaders(logits, sharing_.tokens)) {
      noted->tokens.push_back(s.token);
      covered += std::exp(s.score - model.top);
    }
    noted->log_rest = float(std::log(std::max(model.sum / covered - 1, 1e-9)));
  }
  if (query.kind == RowQuery::Kind::everything) std::copy_n(logits.values, vocabulary(), query.logits);
  select(logits, model, query, selector);
}

// The row is made of the lenders' tokens, those that the processors favour, and one entry for all
// others, which has the share that they had in the most alike lender.
void Head::answer_shared(const float* hidden, const Loan& loan, RowQuery& query, Selector& selector, Scratch& scratch) const {
  std::vector<int> tokens, joined;
  const auto add = [&](const std::vector<int>& in_order) {
    joined.clear();
    std::ranges::set_union(tokens, in_order, std::back_inserter(joined));
    tokens.swap(joined);
  };
  for (const auto& lender : loan.lenders) add(lender->tokens);
  require(tokens.empty() || tokens.back() < vocabulary(), "the recent rows are another head's");
  std::set<int> favoured;
  for (auto [token, bias] : query.processors.biases)
    if (bias > 0) favoured.insert(token);
  if (query.processors.penalty < 1) favoured.insert(query.processors.penalized.begin(), query.processors.penalized.end());
  if (!favoured.empty()) add({favoured.begin(), favoured.end()});

  const int rest = int(tokens.size());
  LogitRow logits(runtime()->kernels, scratch.get<float>(LogitRow::stride_for(rest + 1)), rest + 1);
  score_exactly(hidden, tokens, logits.values);
  logits.values[rest] = -INFINITY;
  logits.summarize();
  const Softmax listed = logits.summarized_softmax();
  const float log_rest = loan.lenders[0]->log_rest;
  logits.set(rest, listed.top + listed.log_sum() + log_rest);

  query.processors = renumbered(query.processors, tokens);
  ++query.count;  // in case the rest is among the best
  select(logits, {listed.top, listed.sum * (1 + std::exp(log_rest))}, query, selector);
  std::erase_if(query.candidates, [&](Candidate c) { return c.token == rest && !std::isnan(c.logprob); });
  for (Candidate& candidate : query.candidates) candidate.token = rest ? tokens[candidate.token] : 0;
}

}  // namespace shiftright
