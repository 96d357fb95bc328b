// Runs every operation on odd shapes against plain loops in double precision, on each instruction
// set that the processor has. It needs no Python, so it runs under qemu and the sanitizers.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "dispatch.h"
#include "head.h"
#include "program.h"

using namespace shiftright;

namespace {

using RuntimePointer = std::shared_ptr<Runtime>;

int passed = 0, failed = 0;
std::mt19937 generator(1);

void expect(bool condition, const RuntimePointer& runtime, const char* what) {
  ++(condition ? passed : failed);
  if (!condition) std::printf("FAILED on %s: %s\n", runtime->kernels.name, what);
}

// Random multiples of 1/32, which every floating-point element holds exactly.
struct Table {
  int rows, columns;
  std::vector<float> values;
  std::vector<uint16_t> halves = {};

  Table(int rows, int columns) : rows(rows), columns(columns), values(size_t(rows) * columns) {
    for (float& value : values) value = (int(generator() % 65) - 32) / 32.f;
  }

  double at(int row, int column) const { return values[size_t(row) * columns + column]; }

  Matrix matrix(Element element = Element::float32) {
    if (element_bytes(element) != 2)
      return {reinterpret_cast<char*>(values.data()), Element::float32, rows, columns, 4 * size_t(columns), false, {}};
    halves.clear();
    for (float value : values) {
      uint32_t bits;
      std::memcpy(&bits, &value, 4);
      const uint32_t half = value == 0 ? 0 : (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) >> 13) - (112 << 10);
      halves.push_back(element == Element::float16 ? half : bits >> 16);
    }
    return {reinterpret_cast<char*>(halves.data()), element, rows, columns, 2 * size_t(columns), false, {}};
  }

  View view(Program& program) {
    const View out = program.buffer(columns);
    program.embed(matrix(), false, 0, 1, out);
    return out;
  }
};

double dot(const Table& a, int row, const Table& b, int other) {
  double sum = 0;
  for (int i = 0; i < a.columns; ++i) sum += a.at(row, i) * b.at(other, i);
  return sum;
}

Batch sequence(int tokens) {
  std::vector<int> counting(tokens);
  std::iota(counting.begin(), counting.end(), 0);
  return {counting, counting, counting, {0, tokens}, {-1}, {-1}, counting};
}

// Compares all rows with `expected`. A row alone, and a pass that other runs interrupt, must give the same bits.
template <class Expected>
void compare(Program& program, View out, int tokens, double tolerance, const char* what, Expected expected) {
  const Batch all = sequence(tokens), alone = sequence(1);
  program.run(all, [] {});
  const Rows rows = program.result(out);
  bool close = true;
  for (int row = 0; row < tokens; ++row)
    for (int column = 0; column < out.width; ++column)
      if (const double error = std::abs(rows[row][column] - expected(row, column)); !(error <= tolerance)) {
        std::printf("row %d, column %d: off by %g, with a tolerance of %g\n", row, column, error, tolerance);
        close = false;
      }
  expect(close, program.runtime(), what);
  const std::vector<float> first(rows[0], rows[0] + out.width), last(rows[tokens - 1], rows[tokens - 1] + out.width);
  program.run(alone, [] {});
  expect(std::equal(first.begin(), first.end(), program.result(out)[0]), program.runtime(), "a row alone");
  Pass pass{all};
  while (!program.advance(pass, 0)) program.run(alone, [] {});
  expect(std::equal(last.begin(), last.end(), program.result(out)[tokens - 1]), program.runtime(), "an interrupted pass");
}

double activate(double x, Activation activation) {
  switch (activation) {
    case Activation::relu: return std::max(x, 0.);
    case Activation::gelu: return x / 2 * (1 + std::erf(x / std::sqrt(2.)));
    case Activation::gelu_tanh: return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case Activation::silu: return x / (1 + std::exp(-x));
    default: return x;
  }
}

void check_linear(const RuntimePointer& runtime, Element element, int tokens, int inputs, int outputs, int variant) {
  const bool gated = variant % 2;
  const Activation activation = Activation(variant % 5);
  Table x(tokens, inputs), w(outputs << gated, inputs), bias(1, w.rows), residual(tokens, outputs);
  const bool rectified = variant % 7 < 2;
  for (float& value : x.values) value = rectified && value < 0.95f ? 0 : value;
  auto weight = std::make_shared<Linear>(runtime, w.rows, inputs, element, gated, bias.values, rectified);
  if (element == Element::int4) weight->fill_int4({w.matrix()}, variant % 3 ? std::optional(x.matrix()) : std::nullopt);
  else weight->fill(0, w.matrix(element));
  Program program(runtime);
  const View out = program.buffer(outputs);
  program.linear(x.view(program), weight, activation, residual.view(program), out);
  const double magnitude = gated ? inputs + 4 : std::sqrt(inputs);
  compare(program, out, tokens, magnitude * (element == Element::int4 ? 0.2 : element == Element::int8 ? 0.03 : 1e-5), "linear", [&](int row, int column) {
    const auto sum = [&](int output) { return dot(x, row, w, output) + bias.at(0, output); };
    return activate(sum(column), activation) * (gated ? sum(outputs + column) : 1) + residual.at(row, column);
  });
}

void check_rows(const RuntimePointer& runtime, int tokens, int half) {
  const int width = 2 * half;
  Table x(tokens, width), gain(1, width), frequencies(1, half);
  Program program(runtime);
  const View in = x.view(program), normed = program.buffer(width), angles = program.buffer(width),
             turned = program.buffer(width), sum = program.buffer(width);
  program.normalize(in, gain.values, gain.values, true, 1e-2f, normed);
  program.angles(frequencies.values, frequencies.values, 0, 1, angles);
  program.rotate(in, angles, width, turned);
  program.add(normed, turned, sum);
  compare(program, sum, tokens, 1e-4, "norm, rotation and addition", [&](int row, int column) {
    double mean = 0;
    for (int i = 0; i < width; ++i) mean += x.at(row, i) / width;
    const double deviation = std::sqrt(dot(x, row, x, row) / width - mean * mean + 1e-2);
    const double angle = row * frequencies.at(0, column % half);
    const double partner = column < half ? -x.at(row, column + half) : x.at(row, column - half);
    return ((x.at(row, column) - mean) / deviation + 1) * gain.at(0, column) + x.at(row, column) * std::cos(angle) +
           partner * std::sin(angle);
  });
}

void check_attention(const RuntimePointer& runtime, Element element, int tokens, int size, int group) {
  constexpr int kReach = 5;
  Table q(tokens, 2 * group * size), k(tokens, 2 * size), v(tokens, 2 * size), bias(2 * group, 2 * kReach + 1);
  auto cache = std::make_shared<Cache>(runtime, 1, 2, size, element);
  Program program(runtime);
  const View out = program.buffer(q.columns);
  program.store(k.view(program), v.view(program), cache, 0);
  const int window = size > 5 ? 37 : 0;
  const bool has_bias = group != 1;  // without one, int8 takes another kernel for many queries
  if (!has_bias) std::ranges::fill(bias.values, 0.f);
  program.attend(q.view(program), cache, 0, Scope::causal, 0.5f, has_bias ? bias.values : std::vector<float>(), window, out);
  std::vector<double> weights;
  compare(program, out, tokens, element == Element::int8 ? 4e-2 : 1e-5, "attention", [&](int row, int column) {
    const int head = column / size, first = head / group * size;
    if (column % size == 0) {
      weights.assign(row + 1, 0);
      for (int key = window ? std::max(row + 1 - window, 0) : 0; key <= row; ++key) {
        for (int i = 0; i < size; ++i) weights[key] += q.at(row, head * size + i) * k.at(key, first + i);
        weights[key] = std::exp(weights[key] / 2 + bias.at(head, std::max(key - row, -kReach) + kReach));
      }
    }
    double mixed = 0;
    for (int key = 0; key <= row; ++key) mixed += weights[key] * v.at(key, first + column % size);
    return mixed / std::accumulate(weights.begin(), weights.end(), 0.);
  });
}

void check_head(const RuntimePointer& runtime, Element element, int tokens, int vocabulary) {
  Table x(tokens, 37), w(vocabulary, 37);
  auto weight = std::make_shared<Linear>(runtime, vocabulary, 37, element, false, std::vector<float>());
  weight->fill(0, w.matrix());
  Head head(weight, w.matrix(), 1);
  Program program(runtime);
  const Batch batch = sequence(tokens);
  std::vector<RowQuery> queries;
  Processors by_list{{0}, {}, 1}, by_mask;  // both ban token 0
  by_mask.allowed.assign(LogitRow::padded(vocabulary) / 8, 0xff);
  by_mask.allowed[0] = 0xfe;
  for (int row = 0; row < tokens; ++row)
    queries.push_back({.kind = row % 2 ? RowQuery::Kind::draw : RowQuery::Kind::best, .processors = row % 3 ? by_mask : by_list, .count = 3,
                       .filters = {.temperature = 1, .top_p = 1e-3}, .uniform = 0.5});
  const View hidden = x.view(program);
  program.run(batch, [] {});
  head.answer(*runtime, program.result(hidden), batch.output_rows, queries);
  bool right = true;
  for (int row = 0; row < tokens; ++row) {
    double total = 0, best = -INFINITY;
    for (int token = 0; token < vocabulary; ++token) {
      total += std::exp(dot(x, row, w, token));
      if (token != 0) best = std::max(best, dot(x, row, w, token));
    }
    const Candidate found = std::ranges::max(queries[row].candidates, {}, &Candidate::logprob);
    right &= dot(x, row, w, found.token) == best &&
             std::abs(found.logprob - best + std::log(total)) < (element == Element::int8 ? 1e-2 : 1e-5);
  }
  expect(right, runtime, "selection");
}

// Two lanes at once over one head, each with a search whose second row is like its first.
void check_shared_head(const RuntimePointer& runtime) {
  Table x(1, 37), w(1003, 37);
  auto weight = std::make_shared<Linear>(runtime, w.rows, 37, Element::int8, false, std::vector<float>());
  weight->fill(0, w.matrix());
  Head head(weight, w.matrix(), 1);
  head.share(weight, {0.95, 0.85, 64, 12});
  bool right[2];
  const auto search = [&](int lane) {
    Runtime own(runtime->kernels, 2);
    RecentRows recent;
    const int rows[] = {0, 0};
    std::vector<RowQuery> queries(2, {.kind = RowQuery::Kind::best, .count = 1, .recent = &recent});
    head.answer(own, {x.values.data(), 37}, rows, queries);
    const Candidate whole = queries[0].candidates[0], shared = std::ranges::max(queries[1].candidates, {}, &Candidate::score);
    right[lane] = shared.token == whole.token && std::abs(shared.logprob - whole.logprob) < 1e-2;
  };
  std::thread other(search, 1);
  search(0);
  other.join();
  expect(right[0] && right[1], runtime, "a shared head");
}

}  // namespace

int main() {
  for (const Kernels* kernels : supported_kernels()) {
    std::printf("checking %s\n", kernels->name);
    const auto runtime = std::make_shared<Runtime>(*kernels, 3);
    check_shared_head(runtime);
    int variant = 0;
    for (int tokens : {1, 2, 3, 4, 5, 6, 19, 131}) {
      for (Element element : {Element::float32, Element::float16, Element::bfloat16, Element::int8, Element::int4})
        for (auto [inputs, outputs] : {std::pair{1, 1}, {67, 130}, {2200, 7}})
          check_linear(runtime, element, tokens, inputs, outputs, variant++);
      for (int half : {1, 7, 35}) check_rows(runtime, tokens, half);
      for (Element element : {Element::float32, Element::int8})
        for (auto [size, group] : {std::pair{5, 3}, {64, 1}, {83, 2}})
          check_attention(runtime, element, tokens, size, group);
      for (Element element : {Element::float32, Element::int8})
        for (int vocabulary : {2, 1003}) check_head(runtime, element, tokens, vocabulary);
    }
  }
  std::printf("kernels: %d passed, %d failed\n", passed, failed);
  return failed != 0;
}
