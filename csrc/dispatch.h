// Which of the compiled kernel tables this processor can run.
#pragma once

#include <vector>

#include "kernels.h"

namespace shiftright {

// Fastest first; the portable table is always last.
std::vector<const Kernels*> supported_kernels();

}  // namespace shiftright
