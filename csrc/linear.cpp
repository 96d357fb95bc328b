#include "linear.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace shiftright {
namespace {

constexpr int kMaxInt8Depth = 1 << 16;  // 255 * 127 * depth must fit 32 bits

template <int kBytes>
void copy_strided(const char* from, size_t from_stride, char* to, size_t to_stride, int count) {
  for (int i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, kBytes);
}

void copy_strided(int bytes, const char* from, size_t from_stride, char* to, size_t to_stride, int count) {
  (bytes == 4 ? copy_strided<4> : copy_strided<2>)(from, from_stride, to, to_stride, count);
}

}  // namespace

Linear::Linear(std::shared_ptr<Runtime> runtime, int outputs, int inputs, Element element, bool gated,
               const std::vector<float>& bias, bool rectified, Packed stored)
    : runtime_(std::move(runtime)), outputs_(outputs), inputs_(inputs), element_(element), gated_(gated),
      rectified_(rectified && element != Element::int4), is_stored_(stored.data), packed_(std::move(stored)) {
  require(outputs > 0 && outputs <= kMaxWidth, "a weight has too few or too many rows");
  require(inputs > 0 && inputs <= (quantized() ? kMaxInt8Depth : kMaxWidth), "a weight has too few or too many columns");
  require(!gated || outputs % 2 == 0, "a gated weight needs an even number of rows");
  require(bias.empty() || bias.size() == size_t(outputs), "a bias needs one value per row of its weight");
  depth_ = quantized() ? round_up(inputs, kRotationBlock) : inputs;
  panel_width_ = runtime_->kernels.panel_width;
  outputs_per_panel_ = gated ? panel_width_ / 2 : panel_width_;
  panels_ = divide_up(width(), outputs_per_panel_);
  panel_bytes_ = size_t(depth_) * panel_width_ * element_bytes(element) / (element == Element::int4 ? 2 : 1);
  bias_.resize(panels_ * panel_width_);
  for (size_t output = 0; output < bias.size(); ++output) bias_[column_of(output)] = bias[output];

  const size_t bytes = panels_ * panel_bytes_ + (quantized() ? 4 * (2 * bias_.size() + depth_) : 0);
  if (!is_stored_) packed_ = {runtime_->arena.take(bytes), bytes};
  require(packed_.bytes == bytes && reinterpret_cast<uintptr_t>(panel(0)) % 4 == 0, "the stored bytes do not fit the weight");
  if (quantized()) {
    scales_ = reinterpret_cast<float*>(panel(panels_));
    sums_ = reinterpret_cast<int32_t*>(scales_ + bias_.size());
    input_gains_ = scales_ + 2 * bias_.size();
    if (!is_stored_) std::fill_n(input_gains_, depth_, 1.f);
  }
}

void Linear::balance(const std::vector<float>& gains) {
  require(quantized() && !rectified_ && !is_stored_ && gains.size() == size_t(inputs_),
          "only a new, rotated weight takes gains, one per input");
  std::ranges::copy(gains, input_gains_);
}

std::vector<float> Linear::weight_gains() const {
  std::vector<float> gains(quantized() ? depth_ : 0);
  for (size_t i = 0; i < gains.size(); ++i) gains[i] = 1 / input_gains_[i];
  return gains;
}

void Linear::swap(Linear& other) {
  require(outputs_ == other.outputs_ && inputs_ == other.inputs_ && gated_ == other.gated_ && quantized() &&
              other.quantized() && runtime_ == other.runtime_,
          "only quantised weights of one shape can be swapped");
  std::swap(*this, other);
}

// A gate and the value that it multiplies lie half a panel apart.
int Linear::column_of(int output) const {
  const int half = output / width(), index = output % width();
  return index / outputs_per_panel_ * panel_width_ + half * outputs_per_panel_ + index % outputs_per_panel_;
}

void Linear::fill(int first, const Matrix& part) {
  require(element_ != Element::int4 && !is_stored_, "this weight cannot be filled in parts");
  require(first >= 0 && part.rows <= outputs_ - first && part.columns == inputs_, "the part does not fit the weight");
  require(quantized() || element_ == Element::float32 || element_ == part.element, "packing would round the weight");
  const int bytes = element_bytes(part.element);
  const std::vector<float> gains = weight_gains();
  runtime_->pool.run(divide_up(part.rows, panel_width_), [&](int task, int thread) {
    const int begin = task * panel_width_, count = std::min(panel_width_, part.rows - begin);
    const size_t stride = Rows::stride_for(depth_);
    float* scratch = runtime_->per_thread[thread].get<float>((3 + panel_width_) * stride);
    char* copies = reinterpret_cast<char*>(scratch + 3 * stride);
    if (part.transposed)
      for (int input = 0; input < inputs_; ++input)
        copy_strided(bytes, part.row(input) + begin * bytes, bytes, copies + input * bytes, 4 * stride, count);
    for (int i = 0; i < count; ++i)
      pack_row(first + begin + i, part.transposed ? copies + i * 4 * stride : part.row(begin + i), part.element, gains.data(), scratch);
  });
}

void Linear::pack_row(int output, const char* values, Element stored, const float* gains, float* scratch) {
  const Kernels& kernels = runtime_->kernels;
  const int column = column_of(output);
  if (stored != element_) {
    kernels.widen(values, stored, inputs_, 1, scratch);
    values = reinterpret_cast<const char*>(scratch);
  }
  if (quantized()) {
    int8_t* bytes = reinterpret_cast<int8_t*>(scratch + 2 * depth_);
    if (rectified_) {
      scales_[column] = kernels.quantize_unrotated(scratch, inputs_, bytes);
    } else {
      scales_[column] = kernels.quantize_weight(scratch, inputs_, gains, scratch + depth_, bytes) / kRotationBlock;
      sums_[column] = std::accumulate(bytes, bytes + depth_, 0);
    }
    values = reinterpret_cast<const char*>(bytes);
  }
  const int unit = quantized() ? 4 : element_bytes(element_);  // bytes of a column that lie together
  char* to = panel(column / panel_width_) + column % panel_width_ * unit;
  copy_strided(unit, values, unit, to, panel_width_ * unit, depth_ * element_bytes(element_) / unit);
}

void Linear::unpack_row(int output, float scale, float* scratch, float* out) const {
  const int column = column_of(output), bytes = element_bytes(element_);
  const char* from = panel(column / panel_width_) + column % panel_width_ * bytes;
  copy_strided(bytes, from, panel_width_ * bytes, reinterpret_cast<char*>(scratch), bytes, inputs_);
  runtime_->kernels.widen(reinterpret_cast<const char*>(scratch), element_, inputs_, scale, out);
}

// A block of rows should stay in the second-level cache while the panels pass by.
int Linear::rows_per_block(int rows, int threads) const {
  constexpr int kBlockBytes = 384 * 1024, kFewestRows = 96, kRowsWorthOwning = 48;
  const int most = std::clamp(kBlockBytes / (depth_ * (quantized() ? 1 : 4)), kFewestRows, kMaxPanelRows);
  // With rows enough, each thread keeps to its own, and activations never cross between cores.
  const int blocks = round_up(divide_up(rows, most), rows >= threads * kRowsWorthOwning ? threads : 1);
  return round_up(divide_up(rows, blocks), runtime_->kernels.tile_rows);
}

Linear::Inputs Linear::prepare(Runtime& runtime, Rows x, int rows) const {
  const Kernels& kernels = runtime.kernels;
  Inputs in{reinterpret_cast<const char*>(x.data), x.stride * sizeof(float), nullptr, nullptr};
  if (!quantized() && !rectified_) return in;

  const auto quantize = element_ == Element::int4 ? kernels.quantize_spread_input : kernels.quantize_input;
  int8_t* bytes = nullptr;
  if (quantized()) {
    in.stride = round_up(depth_ + depth_ / 4, 128) + 64;  // an odd number of cache lines
    bytes = runtime.quantized.get<int8_t>(rows * (in.stride + sizeof(float)));
    in.data = reinterpret_cast<const char*>(bytes);
    in.scales = reinterpret_cast<float*>(bytes + rows * in.stride);
  }
  if (rectified_) in.nonzero = runtime.nonzero.get<int32_t>(rows * in.stride / 4);
  runtime.pool.for_rows(rows, [&](int row, int thread) {
    if (quantized()) {
      float* scratch = runtime.per_thread[thread].get<float>(depth_);
      in.scales[row] = rectified_ ? kernels.quantize_unrotated(x[row], inputs_, bytes + row * in.stride)
                                  : quantize(x[row], inputs_, input_gains_, scratch, bytes + row * in.stride);
    }
    if (rectified_) {
      int32_t* list = in.nonzero + row * (in.stride / 4);
      list[0] = kernels.find_nonzero(in.data + row * in.stride, steps(), list + 1);
    }
  });

  // A sparse step loads its weights for one row instead of a tile, so it pays only if few are left.
  size_t nonzero = 0;
  for (int row = 0; rectified_ && row < rows; ++row) nonzero += in.nonzero[row * (in.stride / 4)];
  if (nonzero * 3 > size_t(rows) * steps()) in.nonzero = nullptr;
  return in;
}

void Linear::apply(Runtime& runtime, Rows x, int rows, Activation activation, const float* residual, Rows out,
                   const Visitor& visit) const {
  const Kernels& kernels = runtime.kernels;
  const Inputs in = prepare(runtime, x, rows);

  constexpr size_t kTaskBytes = 32 * 1024;  // of weights: less is not worth taking a task for
  const int block_rows = rows_per_block(rows, runtime.pool.size());
  const int task_panels = visit ? kScanSegment / outputs_per_panel_ : int(divide_up(kTaskBytes, panel_bytes_));
  const int tasks_per_block = divide_up(panels_, task_panels);
  runtime.pool.run(divide_up(rows, block_rows) * tasks_per_block, [&](int task, int) {
    const int row = task / tasks_per_block * block_rows, first = task % tasks_per_block * task_panels;
    for (int index = first; index < std::min(first + task_panels, panels_); ++index) {
      const size_t column = index * panel_width_, at = row * out.stride + index * outputs_per_panel_;
      kernels.multiply({
          .x = in.data + row * in.stride,
          .x_stride = in.stride,
          .x_scales = quantized() ? in.scales + row : nullptr,
          .nonzero = in.nonzero ? in.nonzero + row * (in.stride / 4) : nullptr,
          .rectified = rectified_,
          .rows = std::min(block_rows, rows - row),
          .depth = depth_,
          .element = element_,
          .panel = panel(index),
          .scales = quantized() ? &scales_[column] : nullptr,
          .sums = quantized() ? &sums_[column] : nullptr,
          .bias = &bias_[column],
          .activation = activation,
          .gated = gated_,
          .residual = residual ? residual + at : nullptr,
          .out = out.data + at,
          .out_stride = out.stride,
      });
    }
    for (int i = row; visit && i < std::min(row + block_rows, rows); ++i) visit(i, first * outputs_per_panel_);
  });
}

}  // namespace shiftright
