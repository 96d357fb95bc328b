// One row of logits with a summary, so that selection reads only the few blocks that matter.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels.h"
#include "support.h"

namespace shiftright {

// log(sum(exp(logits))) = top + log(sum)
struct Softmax {
  float top;
  double sum;

  float log_sum() const { return float(std::log(sum)); }
};

class LogitRow {
 public:
  static int padded(int vocabulary) { return round_up(vocabulary, kScanBlock); }
  // Floats for the logits, then each block's maximum, then each segment's maximum and sum.
  static size_t stride_for(int vocabulary) {
    return Rows::stride_for(padded(vocabulary) + padded(padded(vocabulary) / kScanBlock) + 2 * divide_up(vocabulary, kScanSegment));
  }

  LogitRow(const Kernels& kernels, float* memory, int vocabulary)
      : kernels(kernels), size(padded(vocabulary)), blocks(size / kScanBlock), values(memory), maxima(values + size),
        vocabulary_(vocabulary), segments_(maxima + padded(blocks)) {}

  void summarize_segment(int first) {
    const int count = std::min(kScanSegment, size - first);
    if (first + count == size) {
      std::fill(values + vocabulary_, values + size, -INFINITY);
      std::fill(maxima + blocks, segments_, -INFINITY);
    }
    float* segment = segments_ + 2 * (first / kScanSegment);
    segment[0] = std::max(kernels.block_maxima(values + first, count, maxima + first / kScanBlock), -1e30f);
    segment[1] = float(kernels.sum_exp(values + first, count, segment[0], 1, nullptr));
  }

  void summarize() {
    for (int first = 0; first < size; first += kScanSegment) summarize_segment(first);
  }

  // Of the values as they were summarised.
  Softmax summarized_softmax() const {
    const int count = divide_up(size, kScanSegment);
    Softmax total{-INFINITY, 0};
    for (int i = 0; i < count; ++i) total.top = std::max(total.top, segments_[2 * i]);
    for (int i = 0; i < count; ++i) total.sum += segments_[2 * i + 1] * double(std::exp(segments_[2 * i] - total.top));
    return total;
  }

  Softmax current_softmax() const {
    const float top = *std::max_element(maxima, maxima + blocks);
    return {top, kernels.sum_exp(values, size, top, 1, nullptr)};
  }

  void set(int token, float value) {
    const int block = token / kScanBlock;
    const bool was_largest = values[token] >= maxima[block];
    values[token] = value;
    if (value >= maxima[block]) maxima[block] = value;
    else if (was_largest) kernels.block_maxima(values + block * kScanBlock, kScanBlock, maxima + block);
  }

  void ban(int first, int stop) {
    if (first >= stop) return;
    std::fill(values + first, values + stop, -INFINITY);
    const int block = first / kScanBlock;
    kernels.block_maxima(values + block * kScanBlock, round_up(stop, kScanBlock) - block * kScanBlock, maxima + block);
  }

  // `bits` has one for each of the `size` values.
  void keep(const uint8_t* bits) {
    kernels.keep_allowed(values, size, bits);
    kernels.block_maxima(values, size, maxima);
  }

  // Whether the tokens from `first` on are together likelier than each one before them.
  bool outweighs_all_before(int first) const {
    const int block = first / kScanBlock, aligned = round_up(first, kScanBlock);
    float top = -INFINITY;
    for (int i = 0; i < block; ++i) top = std::max(top, maxima[i]);
    for (int token = block * kScanBlock; token < first; ++token) top = std::max(top, values[token]);
    if (top == -INFINITY) return false;  // there is nothing to outweigh
    double sum = kernels.sum_exp(values + aligned, size - aligned, top, 1, nullptr);
    for (int token = first; token < aligned; ++token) sum += std::exp(values[token] - top);
    return sum > 1;
  }

  const Kernels& kernels;
  const int size, blocks;
  float* const values;
  float* const maxima;

 private:
  int vocabulary_;
  float* segments_;
};

}  // namespace shiftright
