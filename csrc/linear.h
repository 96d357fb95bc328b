// A weight matrix packed into panels for the kernels, and its product with a batch of rows.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "matrix.h"
#include "runtime.h"
#include "support.h"

namespace shiftright {

struct Packed {
  Memory data;
  size_t bytes = 0;
};

class Linear {
 public:
  // An all-zero weight of [outputs, inputs]. If gated, its first half gates its second half.
  // `rectified` says that the inputs follow a ReLU, so that none is negative and most are zero.
  // With `stored`, it reads the `packed()` bytes of such a weight where they lie, and cannot be changed.
  Linear(std::shared_ptr<Runtime> runtime, int outputs, int inputs, Element element, bool gated,
         const std::vector<float>& bias, bool rectified = false, Packed stored = {});

  // Before filling, for integers: each input is multiplied by its gain, and its weights are divided by it.
  void balance(const std::vector<float>& gains);

  // Packs `part` as the rows from `first` on. Filling in parts lets the caller free each as it goes.
  void fill(int first, const Matrix& part);

  // Packs one of so many `pieces` of the rows in 4 bits, and may do so again. `parts` hold all rows,
  // and `samples` are typical inputs, one per row.
  void fill_int4(const std::vector<Matrix>& parts, const std::optional<Matrix>& samples, int piece = 0, int pieces = 1);

  // Takes the contents of a weight of the same shape, so that a recorded program uses those.
  void swap(Linear& other);

  // One row of a weight that is not quantised, as float32 and times `scale`. `scratch` holds a row.
  void unpack_row(int output, float scale, float* scratch, float* out) const;

  // out = activation(x · weightᵀ + bias) + residual. Both need a stride of Rows::stride_for(width()).
  // `visit` sees each row's outputs in segments of kScanSegment, as soon as they are written.
  using Visitor = std::function<void(int row, int first_column)>;
  void apply(Runtime& runtime, Rows x, int rows, Activation activation, const float* residual, Rows out,
             const Visitor& visit = {}) const;

  int inputs() const { return inputs_; }
  int width() const { return gated_ ? outputs_ / 2 : outputs_; }
  bool gated() const { return gated_; }
  Element element() const { return element_; }
  bool quantized() const { return element_ == Element::int8 || element_ == Element::int4; }
  const Packed& packed() const { return packed_; }  // all but the bias
  float bias(int output) const { return bias_[column_of(output)]; }
  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }

 private:
  // Rows as the kernels read them.
  struct Inputs {
    const char* data;
    size_t stride;
    float* scales;
    int32_t* nonzero;
  };

  struct Feedback;

  Feedback feedback_from(const std::optional<Matrix>& samples) const;
  std::vector<float> weight_gains() const;
  int column_of(int output) const;
  int steps() const { return quantized() ? depth_ / 4 : depth_; }  // 4-byte words in an input row
  char* panel(size_t index) const { return packed_.data.get() + index * panel_bytes_; }
  void pack_row(int output, const char* values, Element stored, const float* gains, float* scratch);
  Inputs prepare(Runtime& runtime, Rows x, int rows) const;
  int rows_per_block(int rows, int threads) const;

  std::shared_ptr<Runtime> runtime_;  // that packs it
  int outputs_, inputs_;
  Element element_;
  bool gated_, rectified_, is_stored_;
  int depth_;  // inputs, padded to whole rotation blocks for integers
  int panel_width_, outputs_per_panel_, panels_;
  size_t panel_bytes_;
  Packed packed_;            // the panels, and for integers, these three arrays
  float* scales_ = nullptr;  // by packed column
  int32_t* sums_ = nullptr;
  float* input_gains_ = nullptr;  // [depth]
  std::vector<float> bias_;       // by packed column
};

}  // namespace shiftright
