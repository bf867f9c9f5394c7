#include "runtime/team/RankThreads.h"

namespace ingot {

RankThreads::RankThreads(size_t count) {
  for (size_t index = 1; index < count; ++index)
    threads.emplace_back([this, index](const std::stop_token &stop) { serve(stop, index); });
}

void RankThreads::serve(const std::stop_token &stop, size_t index) {
  std::unique_lock lock(mutex);
  for (uint64_t done = 0; changed.wait(lock, stop, [&] { return round > done; }); ++done) {
    lock.unlock();
    (*current)(index);
    lock.lock();
    if (--busy == 0)
      changed.notify_all();
  }
}

void RankThreads::run(const std::function<void(size_t)> &work) {
  std::unique_lock lock(mutex);
  current = &work;
  busy = threads.size();
  ++round;
  lock.unlock();
  changed.notify_all();
  work(0);
  lock.lock();
  changed.wait(lock, [&] { return busy == 0; });
}

} // namespace ingot
