// What one model's native objects share: the kernels, the threads and the working memory.
#pragma once

#include <atomic>
#include <vector>

#include "kernels.h"
#include "memory.h"
#include "thread_pool.h"

namespace shiftright {

struct Runtime {
  Runtime(const Kernels& kernels, int threads) : kernels(kernels), pool(threads), per_thread(threads) {}

  const Kernels& kernels;
  ThreadPool pool;
  Arena arena;
  Scratch activations, quantized, nonzero, logits, unfolded;
  std::vector<Scratch> per_thread;
  std::atomic<bool> busy{false};  // set by the bindings for the whole of a call
};

}  // namespace shiftright
