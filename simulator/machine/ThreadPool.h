// Lends threads to a task that the caller also works on.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace ingot::sim {

/// Most launches are shorter than a thread takes to wake on a busy host, so the caller never
/// waits for a thread that has not yet joined in. The threads last as long as the process, and so
/// must the pool.
class ThreadPool {
public:
  /// Runs `task(0)` here, and `task(n)` for n below `threads` on each thread that wakes in time.
  void run(unsigned threads, const std::function<void(unsigned)> &task);

private:
  void serve();

  std::mutex mutex;
  std::condition_variable taskOffered;
  std::condition_variable threadLeft;
  const std::function<void(unsigned)> *currentTask = nullptr;
  unsigned startedThreads = 0;
  unsigned openPlaces = 0;
  unsigned busyThreads = 0;
};

} // namespace ingot::sim
