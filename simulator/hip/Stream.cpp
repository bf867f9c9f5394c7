// Queues work on streams and runs it as late as HIP allows.
#include "simulator/hip/Stream.h"

#include "simulator/hip/Capture.h"

namespace ingot::sim::hip {
namespace {

/// The null stream and the blocking streams of a GPU wait for each other's earlier work.
std::vector<Position> implicitWaits(const Gpu &gpu, const Stream &stream) {
  std::vector<Position> waits;
  for (const std::shared_ptr<Stream> &other : gpu.busyStreams) {
    if ((stream.isNull && other->blocking) || (stream.blocking && other->isNull))
      waits.push_back(other->end());
  }
  return waits;
}

Outcome enqueue(Machine &machine, Stream &stream, SharedWork work, const Position *alsoAfter) {
  Gpu &gpu = machine.gpus[stream.gpu];
  INGOT_SIM_CHECK(gpu.health);
  if (stream.isNull)
    INGOT_SIM_CHECK(checkNullStreamUse(machine));
  std::vector<Position> after = implicitWaits(gpu, stream);
  if (alsoAfter)
    after.push_back(*alsoAfter);
  stream.pending.push_back({std::move(work), std::move(after)});
  stream.polled = false;
  std::shared_ptr<Stream> shared = stream.shared_from_this();
  std::erase(gpu.busyStreams, shared);
  gpu.busyStreams.push_back(std::move(shared));
  return {};
}

Outcome runItem(Machine &machine, Stream &stream, const QueuedWork &item) {
  for (const Position &position : item.after)
    INGOT_SIM_CHECK(runUntil(machine, position));
  if (!item.work)
    return {};
  INGOT_SIM_CHECK(checkStillAlive(machine, *item.work));
  return item.work->run(stream);
}

} // namespace

Outcome submit(Machine &machine, Stream &stream, SharedWork work) {
  if (stream.capture)
    return captureWork(stream, std::move(work));
  return enqueue(machine, stream, std::move(work), nullptr);
}

Outcome submitWait(Machine &machine, Stream &stream, const Position &position) {
  return enqueue(machine, stream, nullptr, &position);
}

Outcome runUntil(Machine &machine, const Position &position) {
  std::shared_ptr<Stream> stream = position.stream;
  Gpu &gpu = machine.gpus[stream->gpu];
  while (gpu.health && stream->finished < position.count) {
    QueuedWork item = std::move(stream->pending.front());
    stream->pending.pop_front();
    ++stream->finished;
    gpu.health = runItem(machine, *stream, item);
  }
  if (stream->pending.empty())
    std::erase(gpu.busyStreams, stream);
  return gpu.health;
}

Outcome finishStream(Machine &machine, Stream &stream) {
  if (stream.isNull) {
    for (const Position &position : implicitWaits(machine.gpus[stream.gpu], stream))
      INGOT_SIM_CHECK(runUntil(machine, position));
  }
  return runUntil(machine, stream.end());
}

Outcome finishGpu(Machine &machine, int index) {
  // The stream that was used last goes first, which exposes a missing event.
  Gpu &gpu = machine.gpus[index];
  while (!gpu.busyStreams.empty())
    INGOT_SIM_CHECK(runUntil(machine, gpu.busyStreams.back()->end()));
  return gpu.health;
}

Outcome poll(Machine &machine, const Position &position, bool &polled) {
  INGOT_SIM_CHECK(machine.gpus[position.stream->gpu].health);
  if (position.stream->finished < position.count && !std::exchange(polled, true))
    return refuse(Code::NotReady, "the work has not finished");
  return runUntil(machine, position);
}

Outcome checkStillAlive(const Machine &machine, const Work &work) {
  if (work.module && work.module->expired())
    return refuse(Code::InvalidHandle, "the module of {} was unloaded before it ran", work.label);
  for (const BufferUse &buffer : work.buffers) {
    const Allocation *allocation = machine.memory.find(buffer.address);
    if (!allocation || allocation->id != buffer.id)
      return refuse(Code::IllegalAddress, "{} uses the buffer at {:#x}, which was freed",
                    work.label, buffer.address);
  }
  return {};
}

} // namespace ingot::sim::hip
