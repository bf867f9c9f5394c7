// Loads, stores, atomics, fences and asynchronous copies.
#include "simulator/ptx/Compute.h"
#include "simulator/ptx/Spaces.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace ingot::sim::ptx {
namespace {

constexpr unsigned widestAccessBytes = 16;

/// After an access that may be a poll, the block's other threads get a turn.
const Instruction *afterPoll(Thread &thread, const Instruction &instruction) {
  thread.spaces->order(thread, instruction.stepsAfter);
  thread.at = &instruction + 1;
  return thread.stop(Thread::State::Running);
}

/// A loop of plain reads may be a wait too, if a wrong one.
const Instruction *afterPlainRead(Thread &thread, const Instruction &instruction) {
  return thread.spaces->waiter == &thread ? afterPoll(thread, instruction) : &instruction + 1;
}

template <class T>
const Instruction *loadElements(Thread &thread, const Instruction &instruction) {
  unsigned count = instruction.count;
  Place place = thread.spaces->locate(thread, instruction, count, count * sizeof(T), Use::Read);
  for (unsigned element = 0; element < count; ++element) {
    T value;
    std::memcpy(&value, place.storage + element * sizeof(T), sizeof(T));
    thread.operand(instruction, element) = toSlot(static_cast<T>(value ^ place.mask));
  }
  return instruction.variant ? afterPoll(thread, instruction) : afterPlainRead(thread, instruction);
}

template <class T>
const Instruction *storeElements(Thread &thread, const Instruction &instruction) {
  unsigned count = instruction.count;
  thread.spaces->order(thread, instruction.stepsBefore);
  Place place = thread.spaces->locate(thread, instruction, 0, count * sizeof(T), Use::Write);
  for (unsigned element = 0; element < count; ++element) {
    auto value = static_cast<T>(thread.operand(instruction, 1 + element) ^ place.mask);
    std::memcpy(place.storage + element * sizeof(T), &value, sizeof(T));
  }
  return &instruction + 1;
}

enum Semantics { Relaxed, Acquire, Release, AcquireRelease };

/// Takes the scope, which is the GPU if none is given. Returns whether it spans blocks.
bool takeOrdering(Decoder &decoder, unsigned semantics) {
  if (decoder.takeOneOf({"cta", "cluster"}))
    return false;
  decoder.takeOneOf({"gpu", "sys"});
  decoder.instruction.stepsBefore = semantics & Release ? step::releaseFence : 0;
  decoder.instruction.stepsAfter = semantics & Acquire ? step::acquireFence : 0;
  return true;
}

/// Takes all but the ordering of a load or a store.
const Type &takeAccessShape(Decoder &decoder) {
  decoder.takeSpace();
  decoder.takeOneOf({"L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  std::optional<unsigned> vector = decoder.takeOneOf({"v2", "v4"});
  decoder.instruction.count = vector ? 2 << *vector : 1;
  const Type &type = decoder.takeType({"b8", "s8", "u8", "b16", "s16", "u16", "b32", "s32", "u32",
                                       "f32", "b64", "s64", "u64", "f64"});
  if (type.bytes() * decoder.instruction.count > widestAccessBytes)
    reject("sm_90 has no access of more than {} bytes", widestAccessBytes);
  return type;
}

void decodeLoad(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  const Type &type = takeAccessShape(decoder);
  if (std::optional<unsigned> strong = decoder.takeOneOf({"relaxed", "acquire", "volatile"})) {
    instruction.variant = true;
    if (takeOrdering(decoder, *strong == 1 ? Acquire : Relaxed))
      instruction.touch = Touch::AtomicRead;
  } else if (instruction.space == Space::Global && decoder.take("nc")) {
    instruction.touch = Touch::ConstantRead;
  }
  decoder.takeOneOf({"weak", "ca", "cg", "cs", "lu", "cv"});
  decoder.destinationVector(instruction.count);
  decoder.address();
  constexpr Handler zeroExtending[] = {loadElements<uint8_t>, loadElements<uint16_t>,
                                       loadElements<uint32_t>, loadElements<uint64_t>};
  constexpr Handler signExtending[] = {loadElements<int8_t>, loadElements<int16_t>,
                                       loadElements<int32_t>, loadElements<uint64_t>};
  instruction.run =
      (type.kind == Kind::Signed ? signExtending : zeroExtending)[std::countr_zero(type.bytes())];
}

void decodeStore(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  const Type &type = takeAccessShape(decoder);
  instruction.touch = Touch::Write;
  if (std::optional<unsigned> strong = decoder.takeOneOf({"relaxed", "release", "volatile"}))
    if (takeOrdering(decoder, *strong == 1 ? Release : Relaxed))
      instruction.touch = Touch::AtomicWrite;
  decoder.takeOneOf({"weak", "wb", "cg", "cs", "wt"});
  decoder.noteSharedWrite(type.bytes() * instruction.count);
  decoder.address();
  decoder.sourceVector(instruction.count);
  constexpr Handler handlers[] = {storeElements<uint8_t>, storeElements<uint16_t>,
                                  storeElements<uint32_t>, storeElements<uint64_t>};
  instruction.run = handlers[std::countr_zero(type.bytes())];
}

enum class Update { Add, Min, Max, And, Or, Xor, Increment, Decrement, Exchange, Swap };

uint64_t updated(const Instruction &instruction, uint64_t old, uint64_t b, uint64_t c,
                 bool isGlobal) {
  const Type &type = *instruction.type;
  if (type.isFloat()) {
    bool flushes = isGlobal && type.bits == 32;
    return encodeFloat(decodeFloat(old, type, flushes) + decodeFloat(b, type, flushes), type,
                       {.flushes = flushes});
  }
  old = type.extend(old);
  b = type.extend(b);
  bool isBelow =
      type.kind == Kind::Signed ? static_cast<int64_t>(old) < static_cast<int64_t>(b) : old < b;
  switch (static_cast<Update>(instruction.variant)) {
  case Update::Add:
    return old + b;
  case Update::Min:
    return isBelow ? old : b;
  case Update::Max:
    return isBelow ? b : old;
  case Update::And:
    return old & b;
  case Update::Or:
    return old | b;
  case Update::Xor:
    return old ^ b;
  case Update::Increment:
    return isBelow ? old + 1 : 0;
  case Update::Decrement:
    return old == 0 || old > b ? b : old - 1;
  case Update::Exchange:
    return b;
  case Update::Swap:
    break;
  }
  return old == b ? c : old;
}

/// Other host threads run other blocks, so the host's update is atomic too.
template <class T>
const Instruction *updateAtomically(Thread &thread, const Instruction &instruction) {
  thread.spaces->order(thread, instruction.stepsBefore);
  Place place = thread.spaces->locate(thread, instruction, 1, sizeof(T), Use::Update);
  std::atomic_ref<T> word(*reinterpret_cast<T *>(place.storage));
  auto replacement = [&](T stored) -> T {
    return place.mask ^ updated(instruction, stored ^ place.mask, thread.operand(instruction, 2),
                                thread.operand(instruction, 3), instruction.space != Space::Shared);
  };
  T stored = word.load();
  while (!word.compare_exchange_weak(stored, replacement(stored))) {
  }
  thread.operand(instruction, 0) = stored ^ place.mask;
  return afterPoll(thread, instruction);
}

template <bool Fetches>
void decodeAtomic(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  unsigned semantics =
      decoder.takeOneOf({"relaxed", "acquire", "release", "acq_rel"}).value_or(Relaxed);
  instruction.touch = !takeOrdering(decoder, semantics) ? Touch::Write
                      : Fetches                         ? Touch::AtomicFetch
                                                        : Touch::AtomicUpdate;
  decoder.takeSpace();
  instruction.variant =
      decoder.requireOneOf({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  auto update = static_cast<Update>(instruction.variant);
  const Type &type = update == Update::Add
                         ? decoder.takeType({"s32", "u32", "u64", "f32", "f64"})
                         : decoder.takeType({"b32", "s32", "u32", "b64", "s64", "u64"});
  decoder.noteSharedWrite(type.bytes());
  Fetches ? decoder.destination() : decoder.impliedDestination();
  decoder.address();
  decoder.sources(update == Update::Swap ? 2 : 1);
  instruction.run = type.bits == 32 ? updateAtomically<uint32_t> : updateAtomically<uint64_t>;
}

const Instruction *orderAccesses(Thread &thread, const Instruction &instruction) {
  thread.spaces->order(thread, instruction.stepsBefore | instruction.stepsAfter);
  return &instruction + 1;
}

/// What lies past the source's size becomes zeros, and is not read.
const Instruction *startCopy(Thread &thread, const Instruction &instruction) {
  auto sourceBytes = fromSlot<uint32_t>(thread.operand(instruction, 2));
  if (sourceBytes > instruction.count)
    fault("it reads {} bytes for a copy of {}", sourceBytes, instruction.count);
  PendingCopy copy = thread.spaces->startCopy(
      thread, instruction, thread.operand(instruction, 0) + instruction.offsets[0]);
  uint64_t address = thread.operand(instruction, 1) + instruction.offsets[1];
  if (sourceBytes != 0)
    requireAligned(address, instruction.count);
  unsigned piece = sourceBytes == instruction.count ? sourceBytes : 1;
  for (unsigned done = 0; done < sourceBytes; done += piece) {
    Place place =
        thread.spaces->locate(thread, instruction, Space::Global, address + done, piece, Use::Read);
    for (unsigned byte = 0; byte < piece; ++byte)
      copy.data[done + byte] = place.storage[byte] ^ static_cast<std::byte>(place.mask);
  }
  thread.copies.push_back(copy);
  return afterPlainRead(thread, instruction);
}

const Instruction *commitCopies(Thread &thread, const Instruction &instruction) {
  ++thread.committedGroups;
  return &instruction + 1;
}

/// `variant` is the number of the latest groups that may stay pending.
const Instruction *awaitCopies(Thread &thread, const Instruction &instruction) {
  auto pending = std::ranges::find_if(thread.copies, [&](const PendingCopy &copy) {
    return thread.committedGroups - copy.group <= instruction.variant;
  });
  for (const PendingCopy &copy : std::span(thread.copies.begin(), pending))
    thread.spaces->finishCopy(thread, copy);
  thread.copies.erase(thread.copies.begin(), pending);
  return &instruction + 1;
}

void decodeCopy(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  decoder.require("async");
  if (decoder.take("commit_group")) {
    instruction.run = commitCopies;
  } else if (decoder.take("wait_group")) {
    instruction.variant = decoder.immediate();
    instruction.run = awaitCopies;
  } else if (decoder.take("wait_all")) {
    instruction.run = [](Thread &thread, const Instruction &waiting) {
      commitCopies(thread, waiting);
      return awaitCopies(thread, waiting);
    };
  } else {
    bool skipsFirstCache = decoder.requireOneOf({"ca", "cg"});
    decoder.requireOneOf({"shared", "shared::cta"});
    decoder.require("global");
    decoder.address();
    decoder.address();
    uint64_t bytes = decoder.immediate();
    if (bytes != 16 && (skipsFirstCache || (bytes != 4 && bytes != 8)))
      reject("it cannot copy {} bytes", bytes);
    // A predicate in this place means something else.
    decoder.hasOperand() ? decoder.numberSource() : decoder.impliedSource(bytes);
    decoder.noteSharedWrite(bytes);
    instruction.count = bytes;
    instruction.run = startCopy;
  }
}

} // namespace

void defineTransfers(Definitions &definitions) {
  definitions["ld"] = decodeLoad;
  definitions["st"] = decodeStore;
  definitions["atom"] = decodeAtomic<true>;
  definitions["red"] = decodeAtomic<false>;
  definitions["cp"] = decodeCopy;
  definitions["fence"] = [](Decoder &decoder) {
    decoder.takeOneOf({"sc", "acq_rel"});
    takeOrdering(decoder, AcquireRelease);
    decoder.instruction.run = orderAccesses;
  };
  definitions["membar"] = [](Decoder &decoder) {
    decoder.take("gl");
    takeOrdering(decoder, AcquireRelease);
    decoder.instruction.run = orderAccesses;
  };
}

} // namespace ingot::sim::ptx
