// Attention over a whole batch: which queries read which keys, and how threads share the work.
#pragma once

#include <optional>
#include <vector>

#include "batch.h"
#include "cache.h"

namespace shiftright {

// The keys that a token sees.
enum class Scope {
  sequence,  // all of its own sequence
  causal,    // its own sequence, up to itself
  memory,    // all of the encoded source
};

// A bias per head and distance (key - query) from -reach to reach, and constant beyond.
class DistanceBias {
 public:
  DistanceBias() = default;
  DistanceBias(const std::vector<float>& values, int heads);  // [heads][2 * reach + 1], or empty

  int reach() const { return reach_; }
  const float* centre(int head) const { return padded_.empty() ? nullptr : &padded_[head * stride() + stride() / 2]; }

 private:
  size_t stride() const { return 2 * (reach_ + kMaxLanes) + 1; }

  int reach_ = 0;
  std::vector<float> padded_;
};

// Made once per batch, and used by every layer.
class AttentionPlan {
 public:
  void prepare(const Batch& batch, const Cache& cache, Scope scope, int threads);
  // The work can be done in so many parts, each with enough tasks for all threads.
  int parts() const { return divide_up(int(spans_.size()), part_spans_); }
  // With a `window`, a token sees only so many of the last keys. Without a `part`, it does them all.
  void attend(Runtime& runtime, const Cache& cache, int layer, int heads, float scale, const DistanceBias& bias, int window,
              Rows queries, Rows out, std::optional<int> part) const;

 private:
  // Consecutive tokens that read one list of keys, or in int8, beams that each read their own.
  struct Span {
    int begin, end;
    size_t first_address;
    int keys;
    bool in_order;
    int stride = 0;  // between the beams' lists
  };

  struct Task;
  bool joins_beams(const Span& next);
  void attend_in_floats(const Task& task, const DistanceBias& bias) const;
  void attend_in_integers(const Task& task, const DistanceBias& bias) const;

  const Batch* batch_ = nullptr;
  Scope scope_ = Scope::sequence;
  std::vector<Span> spans_;
  int part_spans_ = 1;
  Addresses addresses_;
};

}  // namespace shiftright
