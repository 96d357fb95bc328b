// A checkpoint's matrix, read where it lies.
#pragma once

#include <memory>

#include "kernels.h"

namespace shiftright {

constexpr int element_bytes(Element element) {
  return element == Element::float32 ? 4 : element == Element::float16 || element == Element::bfloat16 ? 2 : 1;
}

struct Matrix {
  const char* data;  // not necessarily aligned
  Element element;
  int rows, columns;
  size_t stride;    // bytes between rows, or between columns if transposed
  bool transposed;  // stored column by column
  std::shared_ptr<void> owner;

  const char* row(size_t index) const { return data + index * stride; }
};

}  // namespace shiftright
