#include "thread_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "support.h"
#include "system.h"

namespace shiftright {
namespace {

// Long enough to span the Python between two steps, short enough that an idle model costs nothing.
constexpr auto kPatience = std::chrono::microseconds(1000);

// Spins for some microseconds, then offers the core to any other thread that wants it.
template <class Condition>
bool spin_until(const Condition& condition) {
  for (int spin = 0; spin < 512; ++spin) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return condition();
}

// A run of tasks. Its owner takes from the front and the others from the back.
struct alignas(128) Share {
  std::atomic<uint64_t> range{0};  // end << 32 | begin

  static bool holds_tasks(uint64_t range) { return uint32_t(range) < range >> 32; }

  int take(bool own) {
    for (uint64_t seen = range.load(); holds_tasks(seen);)
      if (range.compare_exchange_weak(seen, own ? seen + 1 : seen - (uint64_t{1} << 32)))
        return own ? int(uint32_t(seen)) : int(seen >> 32) - 1;
    return -1;
  }
};

}  // namespace

struct ThreadPool::Team {
  const int forks_at_start = fork_count();
  std::vector<Share> shares;
  std::vector<std::thread> workers;

  alignas(128) std::atomic<int> unfinished{0};
  const void* body = nullptr;
  Call call = nullptr;

  alignas(128) std::atomic<int> sleepers{0};
  std::atomic<bool> stopping{false};
  std::mutex mutex;
  std::condition_variable wake;
  std::exception_ptr failure;

  explicit Team(int size) : shares(size) {}

  ~Team() {
    stopping = true;
    wake_all();
    for (std::thread& worker : workers) worker.join();
  }

  void wake_all() {
    std::lock_guard lock(mutex);
    wake.notify_all();
  }

  void work(int thread) {
    int done = 0;
    for (size_t i = 0; i < shares.size(); ++i)
      for (int task; (task = shares[(thread + i) % shares.size()].take(i == 0)) >= 0; ++done) {
        try {
          call(body, task, thread);
        } catch (...) {
          std::lock_guard lock(mutex);
          failure = std::current_exception();
        }
      }
    if (done) unfinished -= done;
  }

  void serve(int thread) {
    const auto called = [&] { return Share::holds_tasks(shares[thread].range) || stopping; };
    while (!stopping) {
      work(thread);
      if (spin_until(called)) continue;
      const auto deadline = std::chrono::steady_clock::now() + kPatience;
      while (!spin_until(called))
        if (std::chrono::steady_clock::now() > deadline) {
          std::unique_lock lock(mutex);
          ++sleepers;
          if (!called()) wake.wait(lock);
          --sleepers;
          break;
        }
    }
  }
};

ThreadPool::ThreadPool(int threads) { resize(threads); }

void ThreadPool::resize(int threads) {
  require(threads >= 1 && threads <= 1024, "the thread count must be from 1 to 1024");
  abandon_team_after_fork();
  if (std::exchange(size_, threads) != threads) team_.reset();
}

ThreadPool::~ThreadPool() { abandon_team_after_fork(); }

// A forked child has the team's memory but not its threads, so it can neither use nor join them.
void ThreadPool::abandon_team_after_fork() {
  if (team_ && team_->forks_at_start != fork_count()) static_cast<void>(team_.release());
}

void ThreadPool::share(int tasks, const void* body, Call call) {
  abandon_team_after_fork();
  if (!team_) {
    team_ = std::make_unique<Team>(size_);
    for (int thread = 1; thread < size_; ++thread) team_->workers.emplace_back(&Team::serve, team_.get(), thread);
  }
  Team& team = *team_;
  team.body = body;
  team.call = call;
  team.unfinished = tasks;
  const auto boundary = [&](uint64_t thread) { return divide_up(thread * tasks, size_); };
  for (int thread = 0; thread < size_; ++thread) team.shares[thread].range = boundary(thread + 1) << 32 | boundary(thread);
  if (team.sleepers > 0) team.wake_all();

  team.work(0);
  while (!spin_until([&] { return team.unfinished == 0; })) {}
  if (team.failure) std::rethrow_exception(std::exchange(team.failure, nullptr));
}

}  // namespace shiftright
