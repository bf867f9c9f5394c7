// Takes the threads of a block in turn, and brings them together at warp instructions and barriers.
#include "simulator/ptx/Block.h"

#include "simulator/Host.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ingot::sim::ptx {
namespace {

using State = Thread::State;

bool waitsInWarp(const Thread &thread) {
  return thread.state == State::WaitsForLanes || thread.state == State::WaitsForWarp ||
         thread.state == State::WaitsAtWarpBarrier;
}

bool waitTogether(const Thread &one, const Thread &other) {
  return one.state == other.state && one.members == other.members &&
         (one.at == other.at ||
          (one.state != State::WaitsForWarp && one.at->opcode == other.at->opcode));
}

[[noreturn]] void reportMissing(std::span<const Thread> lanes, unsigned lane) {
  if (lane >= lanes.size())
    fault("the warp is incomplete: it has no lane {}", lane);
  if (lanes[lane].state == State::Exited)
    fault("the warp is incomplete: lane {} has exited", lane);
  fault("the warp is incomplete: lane {} waits at line {} with the mask {:#010x}", lane,
        lanes[lane].at->line, lanes[lane].members);
}

} // namespace

void Block::begin(std::string_view name, const Program &launched, const Launch &shape,
                  const Memory &memory, const Options &options) {
  kernelName = name;
  program = &launched;
  launch = &shape;
  spaces.beginLaunch(launched, shape, memory, options);
  threads.assign(shape.block[0] * shape.block[1] * shape.block[2], {});
  slots.resize(threads.size() * program->slots.size());
  locals.resize(threads.size() * alignedUp(program->localBytes, 16));
  executed.assign(options.countCosts ? program->instructions.size() : 0, 0);
}

void Block::start(const WorkgroupId &block, Monitor &monitor) {
  id = block;
  // No order of the threads is promised, so neighbouring blocks use opposite ones.
  runsBackwards = (id[0] + id[1] + id[2]) % 2 == 1;
  spaces.beginBlock(monitor);
  std::ranges::fill(locals, std::byte{0xff});
  for (unsigned index = 0; index < threads.size(); ++index) {
    Thread &thread = threads[index];
    for (const PendingCopy &copy : thread.copies)
      spaces.abandonCopy(copy);
    thread = {.slots = &slots[index * program->slots.size()],
              .at = program->instructions.data(),
              .index = index,
              .spaces = &spaces,
              .local = locals.data() + locals.size() / threads.size() * index};
    std::ranges::copy(program->slots, thread.slots);
    for (unsigned axis = 0, rest = index; axis < 3; rest /= launch->block[axis++]) {
      thread.slots[ThreadIdSlot + axis] = rest % launch->block[axis];
      thread.slots[BlockSizeSlot + axis] = launch->block[axis];
      thread.slots[BlockIdSlot + axis] = id[axis];
      thread.slots[GridSizeSlot + axis] = launch->grid[axis];
    }
    thread.slots[LaneIdSlot] = thread.lane();
  }
}

template <bool Counts>
void Block::runThread(Thread &thread) {
  meeting.culprit = &thread;
  for (const Instruction *at = thread.at; at;) {
    if (at->guard != SinkSlot && (thread.slots[at->guard] & 1) == at->isGuardNegated) {
      ++at;
      continue;
    }
    if constexpr (Counts)
      ++executed[at - program->instructions.data()];
    thread.at = at;
    at = at->run(thread, *at);
  }
}

unsigned Block::tryToMeet(std::span<Thread> lanes, Thread &waiting) {
  uint32_t members = waiting.members;
  for (uint32_t rest = members; rest != 0; rest &= rest - 1) {
    unsigned lane = std::countr_zero(rest);
    bool isGone = lane >= lanes.size() || lanes[lane].state == State::Exited;
    if (isGone && waiting.state == State::WaitsAtWarpBarrier)
      members &= ~(1U << lane);
    else if (isGone || !waitTogether(waiting, lanes[lane]))
      return lane;
  }
  meeting = {lanes, members, &waiting};
  waiting.at->runOnWarp(meeting);
  meeting.forEach([](Thread &thread) {
    thread.state = State::Running;
    ++thread.at;
  });
  return warpSize;
}

bool Block::runWarp(std::span<Thread> lanes) {
  while (true) {
    bool hasYielded = false;
    for (size_t turn = 0; turn < lanes.size(); ++turn) {
      Thread &thread = lanes[runsBackwards ? lanes.size() - 1 - turn : turn];
      if (thread.state != State::Running)
        continue;
      executed.empty() ? runThread<false>(thread) : runThread<true>(thread);
      hasYielded |= thread.state == State::Running;
    }
    bool haveMet = false;
    for (Thread &thread : lanes)
      haveMet |= waitsInWarp(thread) && tryToMeet(lanes, thread) == warpSize;
    if (hasYielded)
      return true;
    if (haveMet)
      continue;
    auto stuck = std::ranges::find_if(lanes, waitsInWarp);
    if (stuck == lanes.end())
      return false;
    meeting.culprit = &*stuck;
    reportMissing(lanes, tryToMeet(lanes, *stuck));
  }
}

/// A thread that has exited holds up no barrier.
bool Block::passBarrier() {
  std::vector<uint32_t> arrived;
  for (Thread &thread : threads) {
    if (thread.state == State::Exited)
      continue;
    meeting.culprit = &thread;
    const Thread &before = arrived.empty() ? thread : threads[arrived.back()];
    if (before.at->variant != thread.at->variant)
      fault("a deadlock: thread {} waits at barrier {}, at line {}", before.index,
            before.at->variant, before.at->line);
    bool isAligned = thread.at->count || before.at->count;
    if (isAligned && before.index / warpSize == thread.index / warpSize && before.at != thread.at)
      fault("the warp is incomplete: lane {} waits at line {}", before.lane(), before.at->line);
    arrived.push_back(thread.index);
  }
  if (arrived.empty())
    return false;
  spaces.passBarrier(arrived, /*isOfWarp=*/false);
  for (uint32_t index : arrived) {
    threads[index].state = State::Running;
    ++threads[index].at;
  }
  return true;
}

Expected<Executor::Outcome> Block::resume() try {
  FloatModeScope floatMode;
  size_t warps = alignedUp(threads.size(), warpSize) / warpSize;
  do {
    bool canRunOn = false;
    for (size_t turn = 0; turn < warps; ++turn) {
      size_t first = (runsBackwards ? warps - 1 - turn : turn) * warpSize;
      canRunOn |= runWarp({&threads[first], std::min<size_t>(warpSize, threads.size() - first)});
    }
    if (!canRunOn && !passBarrier())
      return Outcome::Ended;
  } while (!std::exchange(spaces.waiter, nullptr));
  return Outcome::Waiting;
} catch (const Failure &cause) {
  const Thread &thread = *meeting.culprit;
  return failure(cause.kind, "kernel '{}', block ({}, {}, {}), thread {}: {}: {}", kernelName,
                 id[0], id[1], id[2], thread.index, describe(*thread.at), cause.message);
}

Counters Block::takeCounters() {
  Counters counters = {.bytesLoaded = spaces.global.takeBytesLoaded()};
  for (size_t index = 0; index < executed.size(); ++index)
    if (uint64_t count = std::exchange(executed[index], 0))
      counters.instructions[std::string(program->instructions[index].opcode)] += count;
  return counters;
}

} // namespace ingot::sim::ptx
