// A host thread for each GPU.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ingot {

class RankThreads {
public:
  /// The caller of `run` is the first of the `count`.
  explicit RankThreads(size_t count);

  /// Calls `work` with each thread's number, all at once, and waits for them. It must not throw.
  void run(const std::function<void(size_t)> &work);

private:
  void serve(const std::stop_token &stop, size_t index);

  std::mutex mutex;
  std::condition_variable_any changed;
  const std::function<void(size_t)> *current = nullptr;
  uint64_t round = 0;
  size_t busy = 0;
  /// Last, so that they stop first.
  std::vector<std::jthread> threads;
};

} // namespace ingot
