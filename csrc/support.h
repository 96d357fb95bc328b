// Small helpers that every native file uses.
#pragma once

#include <cstddef>
#include <stdexcept>

namespace shiftright {

// Guards every size and index that comes from Python, where it raises ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T> constexpr T divide_up(T value, size_t step) { return (value + T(step) - 1) / T(step); }
template <class T> constexpr T round_up(T value, size_t step) { return divide_up(value, step) * T(step); }

constexpr int kMaxWidth = 1 << 22;   // of any row, a vocabulary included
constexpr int kMaxTokens = 1 << 22;  // in a batch or a sequence

// A view of float rows.
struct Rows {
  float* data = nullptr;
  size_t stride = 0;

  float* operator[](size_t row) const { return data + row * stride; }
  // Room for whole panels, plus a cache line so that rows do not compete for the same cache sets.
  static size_t stride_for(int width) { return round_up<size_t>(width, 64) + 16; }
};

}  // namespace shiftright
