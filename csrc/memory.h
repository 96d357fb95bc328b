// Aligned memory in huge pages, which spare the address translation when weights stream by.
#pragma once

#include <cstddef>
#include <memory>

namespace shiftright {

using Memory = std::shared_ptr<char>;

// Zeroed, and not resident until touched.
Memory allocate(size_t bytes);

// Cuts small allocations from shared slabs, so that they too lie in huge pages.
class Arena {
 public:
  Memory take(size_t bytes);

 private:
  Memory slab_;
  size_t free_ = 0, used_ = 0;
};

// Working memory that only grows. Growing loses the contents.
class Scratch {
 public:
  template <class T>
  T* get(size_t count) {
    if (count * sizeof(T) > size_ || memory_.use_count() > 1) {
      memory_ = allocate(2 * count * sizeof(T));
      size_ = 2 * count * sizeof(T);
    }
    return reinterpret_cast<T*>(memory_.get());
  }

  // Keeps its contents for as long as the result lives. Meanwhile `get` gives other memory.
  Memory lend(size_t bytes) {
    get<char>(bytes);
    return memory_;
  }

 private:
  Memory memory_;
  size_t size_ = 0;
};

}  // namespace shiftright
