// How a Linear is packed in 4 bits. kernels/rounding.h has the method.
#include <algorithm>
#include <cmath>

#include "linear.h"

namespace shiftright {
namespace {

constexpr int kMaxSamples = 4096;
// Inputs are taken to be the samples plus noise of this many times their mean square. With less,
// the errors that are steered away from so few samples grow elsewhere.
constexpr float kNoise = 4;

// Row `index` of the parts, as if they were stacked.
void read_row(const Kernels& kernels, std::span<const Matrix> parts, int index, float* out) {
  for (const Matrix& part : parts) {
    if (index < part.rows) return kernels.widen(part.row(index), part.element, part.columns, 1, out);
    index -= part.rows;
  }
}

}  // namespace

struct Linear::Feedback {
  int count;
  std::vector<float> samples, corrections, overlaps;  // as in PanelRounding
};

Linear::Feedback Linear::feedback_from(const std::optional<Matrix>& given) const {
  const Kernels& kernels = runtime_->kernels;
  const size_t count = given ? round_up(given->rows, kMaxLanes) : 0;
  Feedback f{int(count), std::vector<float>(depth_ * count), std::vector<float>(depth_ * count), std::vector<float>(4 * depth_)};
  if (!given) return f;

  std::vector<float> row(depth_), scratch(std::max<size_t>(depth_, count * (count + 1)));
  double squares = 0;
  for (int i = 0; i < given->rows; ++i) {
    read_row(kernels, {&*given, 1}, i, row.data());
    kernels.spread(row.data(), inputs_, input_gains_, scratch.data(), row.data());
    squares += kernels.dot(row.data(), reinterpret_cast<char*>(row.data()), Element::float32, depth_);
    for (int channel = 0; channel < depth_; ++channel) f.samples[channel * count + i] = row[channel];
  }
  const float factor = float(1 / std::sqrt(kNoise * squares / depth_));
  for (float& value : f.samples) value = factor > 0 && std::isfinite(factor) ? value * factor : 0;

  kernels.find_corrections(f.samples.data(), depth_, f.count, scratch.data(), f.corrections.data());
  for (int channel = 0; channel < depth_; ++channel)
    for (int before = 0; before < channel % 4; ++before) {
      const char* earlier = reinterpret_cast<char*>(&f.samples[(channel / 4 * 4 + before) * count]);
      f.overlaps[4 * channel + before] = kernels.dot(&f.corrections[channel * count], earlier, Element::float32, f.count);
    }
  return f;
}

void Linear::fill_int4(const std::vector<Matrix>& parts, const std::optional<Matrix>& samples, int piece, int pieces) {
  require(piece >= 0 && piece < pieces, "the weight has no such piece");
  require(element_ == Element::int4 && !is_stored_, "only a new int4 weight is rounded to levels");
  const auto fits = [&](const Matrix& matrix) { return !matrix.transposed && matrix.columns == inputs_; };
  int64_t rows = 0;
  for (const Matrix& part : parts) rows += part.rows;
  require(rows == outputs_ && std::ranges::all_of(parts, fits), "the parts do not fit the weight");
  require(!samples || (fits(*samples) && samples->rows <= kMaxSamples), "the samples do not fit the weight");

  const Kernels& kernels = runtime_->kernels;
  const Feedback feedback = feedback_from(samples);
  const std::vector<float> gains = weight_gains();
  const size_t stride = Rows::stride_for(depth_);
  const int first = int(int64_t{panels_} * piece / pieces), end = int(int64_t{panels_} * (piece + 1) / pieces);
  runtime_->pool.run(end - first, [&](int task, int thread) {
    const int index = first + task;
    const size_t scratch_size = std::max<size_t>(stride, feedback.count * panel_width_);
    const Rows spread{runtime_->per_thread[thread].get<float>(panel_width_ * stride + scratch_size), stride};
    float* scratch = spread[panel_width_];
    for (int column = 0; column < panel_width_; ++column) {
      const int within_half = index * outputs_per_panel_ + column % outputs_per_panel_;
      if (within_half >= width()) std::fill_n(spread[column], inputs_, 0.f);
      else read_row(kernels, parts, column / outputs_per_panel_ * width() + within_half, spread[column]);
      kernels.spread(spread[column], inputs_, gains.data(), scratch, spread[column]);
    }
    kernels.round_panel({
        .rows = spread.data,
        .stride = stride,
        .depth = depth_,
        .sample_count = feedback.count,
        .samples = feedback.samples.data(),
        .corrections = feedback.corrections.data(),
        .overlaps = feedback.overlaps.data(),
        .scratch = scratch,
        .panel = panel(index),
        .scales = scales_ + index * panel_width_,
        .sums = sums_ + index * panel_width_,
    });
  });
}

}  // namespace shiftright
