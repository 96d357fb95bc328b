// What a pass runs on: the kernels, the threads and the working memory. Several runtimes may read
// the same weights and write to the same caches at once.
#pragma once

#include <atomic>
#include <vector>

#include "kernels.h"
#include "memory.h"
#include "selection.h"
#include "thread_pool.h"

namespace shiftright {

struct Runtime {
  Runtime(const Kernels& kernels, int threads) : kernels(kernels), pool(threads), per_thread(threads), selectors(threads) {}

  void resize(int threads) {
    pool.resize(threads);
    per_thread.resize(threads);
    selectors.resize(threads);
  }

  bool suits(const Runtime& other) const { return &kernels == &other.kernels; }

  const Kernels& kernels;
  ThreadPool pool;
  Arena arena;
  Scratch activations, quantized, nonzero, logits, sketches, unfolded;
  std::vector<Scratch> per_thread;
  std::vector<Selector> selectors;  // per thread
  std::atomic<bool> busy{false};  // set by the bindings for the whole of a call
};

}  // namespace shiftright
