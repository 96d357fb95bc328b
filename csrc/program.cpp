#include "program.h"

#include <chrono>
#include <cmath>

namespace shiftright {

View Program::buffer(int width) {
  require(width > 0 && width <= kMaxWidth, "a buffer's width is out of range");
  buffers_.push_back({width, floats_per_token_});
  floats_per_token_ += Rows::stride_for(width);
  return {int(buffers_.size()) - 1, 0, width};
}

void Program::check(View view, int width) const {
  require(view.buffer >= 0 && size_t(view.buffer) < buffers_.size() && view.first >= 0 && view.width > 0 &&
              view.width <= buffers_[view.buffer].width - view.first,
          "a view lies outside its buffer");
  require(view.width == width, "an operand has the wrong width");
}

void Program::check_cache(const std::shared_ptr<Cache>& cache, int layer) const {
  require(runtime_->suits(*cache->runtime), "the cache is for another instruction set");
  require(layer >= 0 && layer < cache->layers, "the cache has no such layer");
}

Rows Program::rows(View view, float* activations, size_t tokens) const {
  const Buffer& buffer = buffers_[view.buffer];
  return {activations + buffer.start * tokens + view.first, Rows::stride_for(buffer.width)};
}

template <class Body>
void Program::record_per_token(Body body) {
  operations_.push_back({[this, body = std::move(body)] {
    runtime_->pool.for_rows(batch_->tokens(), [&](int token, int thread) { body(runtime_->kernels, token, thread); });
  }});
}

void Program::embed(const Matrix& table, bool by_position, int offset, float scale, View out) {
  check(out, table.columns);
  require(!table.transposed, "an embedding table must be stored row by row");
  record_per_token([=, this](const Kernels& kernels, int token, int) {
    const int64_t index = int64_t{offset} + (by_position ? batch_->positions : batch_->token_ids)[token];
    require(index >= 0 && index < table.rows, "a token id or position lies outside its embedding table");
    kernels.widen(table.row(index), table.element, out.width, scale, rows(out)[token]);
  });
}

void Program::embed_tied(std::shared_ptr<Linear> head, float scale, View out) {
  require(head && !head->quantized() && !head->gated(), "only an exact, plain weight can serve as a table");
  check(out, head->inputs());
  record_per_token([=, this](const Kernels&, int token, int thread) {
    const int index = batch_->token_ids[token];
    require(index >= 0 && index < head->width(), "a token id or position lies outside its embedding table");
    head->unpack_row(index, scale, runtime_->per_thread[thread].get<float>(out.width), rows(out)[token]);
  });
}

void Program::frames(View out) {
  check(out, out.width);
  record_per_token([=, this](const Kernels&, int token, int) {
    require(batch_->frames.stride == size_t(out.width), "the batch has no frames of this width");
    std::copy_n(batch_->frames[token], out.width, rows(out)[token]);
  });
}

void Program::convolve(View x, std::shared_ptr<Linear> weight, Activation activation, View out) {
  require(runtime_->suits(*weight->runtime()) && weight->inputs() % 3 == 0, "the weight does not suit a convolution");
  const int channels = weight->inputs() / 3, width = weight->width(), per_token = out.width == width ? 1 : 2;
  check(x, 2 * channels);
  check(out, per_token * width);
  operations_.push_back({[=, this] {
    const int count = batch_->tokens() * per_token;
    const size_t input_stride = Rows::stride_for(3 * channels), output_stride = Rows::stride_for(width);
    const Rows inputs{runtime_->unfolded.get<float>(count * (input_stride + output_stride)), input_stride};
    const Rows outputs{inputs[count], output_stride};
    runtime_->pool.for_rows(count, [&](int row, int) {
      const int* bounds = &batch_->offsets[batch_->sequence_of(row / per_token)];
      for (int tap = 0; tap < 3; ++tap) {
        const int frame = row * 2 / per_token + tap - 1;
        float* to = inputs[row] + tap * channels;
        if (frame < 2 * bounds[0] || frame >= 2 * bounds[1]) std::fill_n(to, channels, 0.f);
        else std::copy_n(rows(x)[frame / 2] + frame % 2 * channels, channels, to);
      }
    });
    weight->apply(*runtime_, inputs, count, activation, nullptr, outputs);
    runtime_->pool.for_rows(count, [&](int row, int) {
      std::copy_n(outputs[row], width, rows(out)[row / per_token] + row % per_token * width);
    });
  }});
}

void Program::add(View x, View y, View out) {
  for (View view : {x, y, out}) check(view, x.width);
  record_per_token([=, this](const Kernels& kernels, int token, int) {
    kernels.add(rows(x)[token], rows(y)[token], x.width, rows(out)[token]);
  });
}

void Program::normalize(View x, std::vector<float> gain, std::vector<float> bias, bool center, float epsilon, View out) {
  for (View view : {x, out}) check(view, x.width);
  require(!gain.empty() && x.width % gain.size() == 0 && (bias.empty() || bias.size() == gain.size()),
          "a norm has the wrong width");
  record_per_token([=, this](const Kernels& kernels, int token, int) {
    for (int first = 0, width = int(gain.size()); first < x.width; first += width)
      kernels.normalize(rows(x)[token] + first, width, gain.data(), bias.empty() ? nullptr : bias.data(), center,
                        epsilon, rows(out)[token] + first);
  });
}

void Program::linear(View x, std::shared_ptr<Linear> weight, Activation activation, std::optional<View> residual, View out) {
  require(runtime_->suits(*weight->runtime()), "the weight is for another instruction set");
  check(x, weight->inputs());
  for (View view : {out, residual.value_or(out)}) {
    check(view, weight->width());
    require(view.width == buffers_[view.buffer].width, "a product's output and residual must be whole buffers");
  }
  require(x.buffer != out.buffer, "a product cannot overwrite its input");
  operations_.push_back({[=, this] {
    weight->apply(*runtime_, rows(x), batch_->tokens(), activation, residual ? rows(*residual).data : nullptr, rows(out));
  }, nullptr, Product{weight, x}});
}

void Program::angles(std::vector<float> frequencies, std::vector<float> long_frequencies, int long_after, float scale, View out) {
  const int half = int(frequencies.size());
  check(out, 2 * half);
  require(long_frequencies.size() == frequencies.size(), "the two kinds of frequencies differ in number");
  record_per_token([=, this](const Kernels&, int token, int) {
    const int sequence = batch_->sequence_of(token), length = batch_->positions[batch_->offsets[sequence + 1] - 1] + 1;
    const bool is_long = std::max(length, batch_->prompt_lengths.empty() ? 0 : batch_->prompt_lengths[sequence]) > long_after;
    float* row = rows(out)[token];
    for (int i = 0; i < half; ++i) {
      const float angle = float(batch_->positions[token]) * (is_long ? long_frequencies : frequencies)[i];
      row[i] = std::cos(angle) * scale;
      row[half + i] = std::sin(angle) * scale;
    }
  });
}

void Program::rotate(View x, View angles, int head_size, View out) {
  for (View view : {x, out}) check(view, x.width);
  check(angles, angles.width);
  require(angles.width % 2 == 0 && angles.width <= head_size && x.width % head_size == 0, "rotation needs whole heads, and pairs of channels");
  record_per_token([=, this](const Kernels& kernels, int token, int) {
    kernels.rotate(rows(x)[token], x.width, head_size, angles.width / 2, rows(angles)[token], rows(out)[token]);
  });
}

void Program::store(View keys, View values, std::shared_ptr<Cache> cache, int layer) {
  check_cache(cache, layer);
  for (View view : {keys, values}) check(view, cache->heads * cache->head_size);
  const Addresses* slots = &written_[cache];
  record_per_token([=, this](const Kernels&, int token, int thread) {
    cache->store(layer, *slots, token, rows(keys)[token], rows(values)[token], runtime_->per_thread[thread]);
  });
}

void Program::attend(View queries, std::shared_ptr<Cache> cache, int layer, Scope scope, float scale,
                     const std::vector<float>& bias, int window, View out) {
  check_cache(cache, layer);
  for (View view : {queries, out}) check(view, queries.width);
  require(queries.width % (cache->heads * cache->head_size) == 0, "query heads must be a multiple of key heads");
  const int heads = queries.width / cache->head_size;
  require(window == 0 || (window > 0 && scope == Scope::causal), "only causal attention takes a window");
  DistanceBias distance_bias(bias, heads);
  const AttentionPlan* plan = &plans_[{cache, scope}];
  operations_.push_back({[=, this, distance_bias = std::move(distance_bias)] {
    plan->attend(*runtime_, *cache, layer, heads, scale, distance_bias, window, rows(queries), rows(out), part_);
  }, plan});
}

void Program::link(const Batch& batch) {
  batch.check();
  for (const auto& [cache, slots] : written_) cache->link(batch);
}

void Program::prepare(const Batch& batch, float* activations) {
  for (auto& [cache, slots] : written_) slots = cache->locate(batch.slots);
  for (auto& [key, plan] : plans_) plan.prepare(batch, *key.first, key.second, runtime_->pool.size());
  batch_ = &batch;
  activations_ = activations;
  part_.reset();
}

void Program::run(const Batch& batch, const std::function<void()>& poll) {
  link(batch);
  prepare(batch, runtime_->activations.get<float>(floats_per_token_ * batch.tokens()));
  for (const Operation& operation : operations_) {
    operation.run();
    poll();
  }
}

bool Program::advance(Pass& pass, double seconds) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  if (!pass.activations) {
    link(pass.batch);
    pass.activations = runtime_->activations.lend(floats_per_token_ * pass.batch.tokens() * sizeof(float));
    pass.floats_per_token = floats_per_token_;
  }
  require(pass.floats_per_token == floats_per_token_, "the program has grown since the pass began");
  prepare(pass.batch, reinterpret_cast<float*>(pass.activations.get()));  // another run may have come between
  while (pass.operation < operations_.size()) {
    const Operation& operation = operations_[pass.operation];
    part_ = pass.part;
    operation.run();
    if (!operation.plan || ++pass.part >= operation.plan->parts()) {
      ++pass.operation;
      pass.part = 0;
    }
    if (std::chrono::duration<double>(Clock::now() - start).count() >= seconds) break;
  }
  return pass.operation == operations_.size();
}

std::optional<Product> Program::next_product(const Pass& pass) const {
  return pass.operation < operations_.size() ? operations_[pass.operation].product : std::nullopt;
}

Rows Program::rows_of(const Pass& pass, View view) const {
  check(view, view.width);
  require(pass.activations && pass.floats_per_token == floats_per_token_, "the pass has not begun, or the program has grown");
  return rows(view, reinterpret_cast<float*>(pass.activations.get()), pass.batch.tokens());
}

Rows Program::result(View view) const {
  check(view, view.width);
  return rows(view);
}

}  // namespace shiftright
