// Persistent threads for loops of a few microseconds and up.
#pragma once

#include <memory>

namespace shiftright {

// Each thread starts on its own run of tasks and then takes what the others have left. The caller
// waits for tasks, never for threads, so a worker that the system has not scheduled costs nothing.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }
  void resize(int threads);

  // Calls body(task, thread) for each task. One caller at a time.
  template <class Body>
  void run(int tasks, const Body& body) {
    if (tasks > 1 && size_ > 1)
      return share(tasks, &body, [](const void* f, int task, int thread) { (*static_cast<const Body*>(f))(task, thread); });
    for (int task = 0; task < tasks; ++task) body(task, 0);
  }

  // Calls body(row, thread) for each of many small pieces of work.
  template <class Body>
  void for_rows(int rows, const Body& body) {
    constexpr int kRowsPerTask = 8;
    run((rows + kRowsPerTask - 1) / kRowsPerTask, [&](int task, int thread) {
      for (int row = task * kRowsPerTask; row < rows && row < (task + 1) * kRowsPerTask; ++row) body(row, thread);
    });
  }

 private:
  using Call = void (*)(const void* body, int task, int thread);
  struct Team;

  void share(int tasks, const void* body, Call call);
  void abandon_team_after_fork();

  int size_ = 0;
  std::unique_ptr<Team> team_;
};

}  // namespace shiftright
