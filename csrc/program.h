// A recorded list of operations, replayed on any batch in one call. Recording checks the shapes;
// running checks the batch.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "attention.h"
#include "batch.h"
#include "cache.h"
#include "linear.h"

namespace shiftright {

// Some columns of one of a program's [tokens, width] buffers.
struct View {
  int buffer, first, width;
};

// A run that stops between operations and goes on later. The runtime serves other runs meanwhile.
struct Pass {
  Batch batch;
  Memory activations = {};
  size_t floats_per_token = 0;
  size_t operation = 0;  // the next one
  int part = 0;          // of that operation, if it is attention
};

using Product = std::pair<std::shared_ptr<Linear>, View>;

class Program {
 public:
  explicit Program(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  View buffer(int width);

  void embed(const Matrix& table, bool by_position, int offset, float scale, View out);
  // The same for tokens, from an output head that is tied to the table.
  void embed_tied(std::shared_ptr<Linear> head, float scale, View out);
  void frames(View out);
  // Over three frames of a sequence. A row of `x` holds two frames, and a row of `out` two or, for a stride of 2, one.
  void convolve(View x, std::shared_ptr<Linear> weight, Activation activation, View out);
  void add(View x, View y, View out);
  void normalize(View x, std::vector<float> gain, std::vector<float> bias, bool center, float epsilon, View out);
  void linear(View x, std::shared_ptr<Linear> weight, Activation activation, std::optional<View> residual, View out);
  // Cosines, then sines, times `scale`. A sequence of over `long_after` tokens takes the long frequencies.
  void angles(std::vector<float> frequencies, std::vector<float> long_frequencies, int long_after, float scale, View out);
  void rotate(View x, View angles, int head_size, View out);
  void store(View keys, View values, std::shared_ptr<Cache> cache, int layer);
  void attend(View queries, std::shared_ptr<Cache> cache, int layer, Scope scope, float scale,
              const std::vector<float>& bias, int window, View out);

  // `poll` is called between operations, and may throw to stop a long run.
  void run(const Batch& batch, const std::function<void()>& poll);
  // Goes on with a pass for about so long, and says whether it is finished.
  bool advance(Pass& pass, double seconds);
  // Between two calls of `advance`: the weight and the input of the next operation, if that is a product.
  std::optional<Product> next_product(const Pass& pass) const;
  Rows rows_of(const Pass& pass, View view) const;
  // A view's rows after a run, or after the call that finished a pass.
  // They are valid while its batch lives, until the runtime's next run.
  Rows result(View view) const;

  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }

 private:
  struct Buffer {
    int width;
    size_t start;  // floats per token in the buffers before it
  };

  struct Operation {
    std::function<void()> run;
    const AttentionPlan* plan = nullptr;  // only attention grows faster than the batch, so only it has parts
    std::optional<Product> product = {};
  };

  void link(const Batch& batch);
  void prepare(const Batch& batch, float* activations);
  void check(View view, int width) const;
  void check_cache(const std::shared_ptr<Cache>& cache, int layer) const;
  Rows rows(View view) const { return rows(view, activations_, batch_->tokens()); }
  Rows rows(View view, float* activations, size_t tokens) const;
  template <class Body>
  void record_per_token(Body body);

  std::shared_ptr<Runtime> runtime_;
  std::vector<Buffer> buffers_;
  size_t floats_per_token_ = 0;
  std::vector<Operation> operations_;
  std::map<std::shared_ptr<Cache>, Addresses> written_;  // with the batch's slots
  std::map<std::pair<std::shared_ptr<Cache>, Scope>, AttentionPlan> plans_;

  const Batch* batch_ = nullptr;  // during a run
  float* activations_ = nullptr;
  std::optional<int> part_;
};

}  // namespace shiftright
