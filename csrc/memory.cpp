#include "memory.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "support.h"
#include "system.h"

namespace shiftright {

#ifdef SHIFTRIGHT_HEAP_MEMORY  // lets AddressSanitizer see the bounds of every allocation

Memory allocate(size_t bytes) {
  bytes = round_up(bytes + !bytes, 64);
  return Memory(static_cast<char*>(std::memset(std::aligned_alloc(64, bytes), 0, bytes)), std::free);
}

Memory Arena::take(size_t bytes) { return allocate(bytes); }

#else

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kSlab = 32 << 20;

Memory allocate(size_t bytes) {
  const size_t mapped = bytes + kHugePage;
  void* base = map_pages(mapped);
  char* aligned = reinterpret_cast<char*>(round_up(reinterpret_cast<uintptr_t>(base), kHugePage));
  if (bytes >= kHugePage) prefer_huge_pages(aligned, bytes);
  return Memory(aligned, [=](char*) { unmap_pages(base, mapped); });
}

Memory Arena::take(size_t bytes) {
  bytes = round_up(bytes, 64);
  if (bytes > free_) {
    const size_t size = std::max(bytes, kSlab);
    slab_ = allocate(size);
    free_ = size;
    used_ = 0;
  }
  Memory part(slab_, slab_.get() + used_);
  used_ += bytes;
  free_ -= bytes;
  return part;
}

#endif

}  // namespace shiftright
