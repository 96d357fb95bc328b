// What differs between Windows and the other systems.
#pragma once

#include <cstddef>

namespace shiftright {

// Zeroed, and not resident until touched. Throws std::bad_alloc.
void* map_pages(size_t bytes);
void unmap_pages(void* start, size_t bytes);
void prefer_huge_pages(void* start, size_t bytes);

// Changes in a forked child.
int fork_count();

}  // namespace shiftright
