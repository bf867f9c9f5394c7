// Starts threads on demand and hands each a numbered place in the current task.
#include "simulator/machine/ThreadPool.h"

#include <thread>

namespace ingot::sim {

void ThreadPool::run(unsigned threads, const std::function<void(unsigned)> &task) {
  std::unique_lock lock(mutex);
  for (; startedThreads + 1 < threads; ++startedThreads)
    std::thread([this] { serve(); }).detach();
  currentTask = &task;
  openPlaces = threads - 1;
  lock.unlock();
  if (threads > 1)
    taskOffered.notify_all();

  task(0);

  lock.lock();
  openPlaces = 0;
  threadLeft.wait(lock, [this] { return busyThreads == 0; });
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex);
  while (true) {
    taskOffered.wait(lock, [this] { return openPlaces != 0; });
    unsigned place = openPlaces--;
    const std::function<void(unsigned)> &task = *currentTask;
    ++busyThreads;
    lock.unlock();
    task(place);
    lock.lock();
    --busyThreads;
    threadLeft.notify_one();
  }
}

} // namespace ingot::sim
