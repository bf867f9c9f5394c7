// Branches, barriers, and the instructions that pass values between lanes.
#include "simulator/ptx/Compute.h"
#include "simulator/ptx/Spaces.h"

#include <algorithm>

namespace ingot::sim::ptx {
namespace {

constexpr unsigned barrierCount = 16;

/// The mask is the operand at `count`.
template <Thread::State Reason>
const Instruction *awaitMembers(Thread &thread, const Instruction &instruction) {
  auto members = fromSlot<uint32_t>(thread.operand(instruction, instruction.count));
  if (!(members >> thread.lane() & 1))
    fault("its lane, {}, is not in the mask {:#010x}", thread.lane(), members);
  return thread.stop(Reason, members);
}

/// Takes the last operand, a mask, which is at `position`.
void meetMembers(Decoder &decoder, unsigned position, WarpHandler handler) {
  decoder.require("sync");
  decoder.source();
  decoder.instruction.count = position;
  decoder.instruction.run = awaitMembers<Thread::State::WaitsForLanes>;
  decoder.instruction.runOnWarp = handler;
}

enum class Shuffle { Up, Down, Butterfly, Index };

/// The operands are d, p, a, b and c, where c holds a clamp and the mask of a segment.
template <Shuffle Mode>
void shuffle(Meeting &meeting) {
  std::array<uint32_t, warpSize> values{};
  meeting.forEach([&](Thread &thread) { values[thread.lane()] = thread.operand(2); });
  meeting.forEach([&](Thread &thread) {
    int lane = thread.lane();
    int distance = thread.operand(3) & 31;
    int segment = thread.operand(4) >> 8 & 31;
    int bound = (lane & segment) | (thread.operand(4) & 31 & ~segment);
    int source = Mode == Shuffle::Up          ? lane - distance
                 : Mode == Shuffle::Down      ? lane + distance
                 : Mode == Shuffle::Butterfly ? lane ^ distance
                                              : (lane & segment) | (distance & ~segment);
    bool isInRange = Mode == Shuffle::Up ? source >= bound : source <= bound;
    if (isInRange && !meeting.has(source))
      fault("it reads lane {}, which is not in the mask {:#010x}", source, meeting.members);
    thread.operand(0) = values[isInRange ? source : lane];
    thread.operand(1) = isInRange;
  });
}

void decodeShuffle(Decoder &decoder) {
  constexpr WarpHandler handlers[] = {shuffle<Shuffle::Up>, shuffle<Shuffle::Down>,
                                      shuffle<Shuffle::Butterfly>, shuffle<Shuffle::Index>};
  WarpHandler handler = handlers[decoder.requireOneOf({"up", "down", "bfly", "idx"})];
  decoder.takeType({"b32"});
  decoder.destination();
  decoder.secondDestination();
  decoder.sources(3);
  meetMembers(decoder, 5, handler);
}

void vote(Meeting &meeting) {
  uint32_t ballot = 0;
  meeting.forEach([&](Thread &thread) { ballot |= (thread.operand(1) & 1) << thread.lane(); });
  bool all = ballot == meeting.members;
  uint32_t results[] = {all, ballot != 0, all || ballot == 0, ballot};
  meeting.forEach([&](Thread &thread) { thread.operand(0) = results[thread.at->variant]; });
}

void decodeVote(Decoder &decoder) {
  decoder.instruction.variant = decoder.requireOneOf({"all", "any", "uni", "ballot"});
  decoder.takeType({decoder.instruction.variant == 3 ? "b32" : "pred"});
  decoder.destination();
  decoder.source();
  meetMembers(decoder, 2, vote);
}

void reduceLanes(Meeting &meeting) {
  std::optional<int64_t> total;
  meeting.forEach([&](Thread &thread) {
    auto b = static_cast<int64_t>(thread.at->type->extend(thread.operand(1)));
    int64_t a = total.value_or(0);
    int64_t results[] = {a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b};
    total = total ? results[thread.at->variant] : b;
  });
  meeting.forEach([&](Thread &thread) { thread.operand(0) = *total; });
}

void decodeReduction(Decoder &decoder) {
  decoder.instruction.variant = decoder.requireOneOf({"add", "min", "max", "and", "or", "xor"});
  decoder.takeType({"s32", "u32", "b32"});
  decoder.destination();
  decoder.source();
  meetMembers(decoder, 2, reduceLanes);
}

void passWarpBarrier(Meeting &meeting) {
  std::array<uint32_t, warpSize> threads{};
  size_t count = 0;
  meeting.forEach([&](Thread &thread) { threads[count++] = thread.index; });
  meeting.culprit->spaces->passBarrier({threads.data(), count}, /*isOfWarp=*/true);
}

/// `variant` is the barrier's number, and `count` whether a warp must meet at one instruction.
void decodeBarrier(Decoder &decoder, bool isAligned) {
  Instruction &instruction = decoder.instruction;
  if (isAligned && decoder.take("warp")) {
    meetMembers(decoder, 0, passWarpBarrier);
    instruction.run = awaitMembers<Thread::State::WaitsAtWarpBarrier>;
    return;
  }
  decoder.take("cta");
  decoder.require("sync");
  instruction.count = decoder.take("aligned") || isAligned;
  uint64_t number = decoder.immediate();
  if (number >= barrierCount)
    reject("there is no barrier {}", number);
  if (decoder.hasOperand())
    reject("the simulator has no barriers for part of a block");
  instruction.variant = number;
  instruction.run = [](Thread &thread, const Instruction &) {
    return thread.stop(Thread::State::WaitsAtBarrier);
  };
}

} // namespace

const Instruction *takeBranch(Thread & /*thread*/, const Instruction &branch) {
  return &branch + branch.offsets[0];
}

void defineControl(Definitions &definitions) {
  definitions["bra"] = [](Decoder &decoder) {
    decoder.take("uni");
    decoder.label();
    decoder.instruction.run = takeBranch;
  };
  definitions["brx"] = [](Decoder &decoder) {
    decoder.require("idx");
    decoder.take("uni");
    decoder.numberSource();
    decoder.branchTable();
    decoder.instruction.run = [](Thread &thread, const Instruction &branch) {
      const Instruction *table = &branch + branch.offsets[0];
      auto index = fromSlot<uint32_t>(thread.operand(branch, 0));
      if (uint32_t targets = table->offsets[0] - 1; index >= targets)
        fault("its index is {}, and it has {} targets", index, targets);
      return table + 1 + index;
    };
  };
  definitions["ret"] =
      definitions["exit"] = [](Decoder &decoder) { decoder.instruction.run = endThread; };
  definitions["trap"] = [](Decoder &decoder) {
    decoder.instruction.run = [](Thread &, const Instruction &) -> const Instruction * {
      fault("it traps");
    };
  };
  definitions["bar"] = [](Decoder &decoder) { decodeBarrier(decoder, /*isAligned=*/true); };
  definitions["barrier"] = [](Decoder &decoder) { decodeBarrier(decoder, /*isAligned=*/false); };
  definitions["shfl"] = decodeShuffle;
  definitions["vote"] = decodeVote;
  definitions["redux"] = decodeReduction;
}

} // namespace ingot::sim::ptx
