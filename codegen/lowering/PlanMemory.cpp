// Gives scratch buffers offsets, sharing bytes among those never alive together.
//
// Sizes are not known until a run, but most are multiples of a few expressions, such as `tokens` or
// `batch * length`. The buffers of one such unit share an arena that is planned in plain numbers,
// so one plan serves every run.
#include "codegen/lowering/Passes.h"

#include <llvm/ADT/MapVector.h>

#include <map>
#include <numeric>

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_PLANMEMORY
#include "codegen/lowering/Passes.h.inc"

namespace {

/// Keeps sums of multiples within 64 bits.
constexpr int64_t maxMultiple = int64_t{1} << 40;

/// A size as a multiple of a unit. The multiple is whole cache lines.
std::pair<int64_t, Dim> splitSize(Dim bytes) {
  Dim lines = ceilDiv(bytes, scratchAlignment);
  if (lines.asConstant())
    return {std::clamp<int64_t>(lines.getValue(), 1, maxMultiple) * scratchAlignment,
            constantDim(bytes.getContext(), 1)};
  auto coefficient = [](Dim term) {
    return term.getKind() == DimKind::Product ? term.getValue() : 1;
  };
  int64_t factor = coefficient(lines);
  if (lines.getKind() == DimKind::Sum) {
    factor = lines.getValue();
    for (Dim term : lines.getOperands())
      factor = std::gcd(factor, coefficient(term));
  }
  if (factor <= 1 || factor > maxMultiple / scratchAlignment)
    return {scratchAlignment, lines};
  return {factor * scratchAlignment, floorDiv(lines, factor)};
}

/// Hands out the first gap that fits.
class FirstFit {
public:
  int64_t take(int64_t size) {
    auto gap =
        llvm::find_if(gaps, [&](const auto &each) { return each.second - each.first >= size; });
    auto [begin, end] = *gap;
    gaps.erase(gap);
    if (begin + size < end)
      gaps[begin + size] = end;
    peak = std::max(peak, begin + size);
    return begin;
  }

  void release(int64_t begin, int64_t size) {
    int64_t end = begin + size;
    if (auto after = gaps.extract(end))
      end = after.mapped();
    auto next = gaps.lower_bound(begin);
    if (next != gaps.begin() && std::prev(next)->second == begin)
      begin = std::prev(next)->first;
    gaps[begin] = end;
  }

  int64_t peak = 0;

private:
  /// Each one's end, by its beginning.
  std::map<int64_t, int64_t> gaps = {{0, INT64_MAX}};
};

/// A buffer's life begins or ends. `size` counts its arena's unit.
struct Event {
  ScratchOp buffer;
  int64_t size;
  bool begins;
};

/// In the arena's unit.
struct Layout {
  DenseMap<Operation *, int64_t> offsets;
  int64_t size = 0;

  /// Places these buffers after all earlier ones.
  void append(ArrayRef<Event> events) {
    FirstFit space;
    for (const Event &event : events) {
      if (event.begins)
        offsets[event.buffer] = size + space.take(event.size);
      else
        space.release(offsets[event.buffer] - size, event.size);
    }
    size += space.peak;
  }
};

/// Mixing sizes saves much as a rule, but it can leave gaps that nothing fits. Keeping each size
/// apart leaves none.
Layout layOut(ArrayRef<Event> events) {
  Layout mixed, apart;
  mixed.append(events);
  std::map<int64_t, SmallVector<Event>> bySize;
  for (const Event &event : events)
    bySize[event.size].push_back(event);
  for (ArrayRef<Event> equal : llvm::make_second_range(bySize))
    apart.append(equal);
  return apart.size < mixed.size ? apart : mixed;
}

using EventsByUnit = llvm::MapVector<Dim, SmallVector<Event, 0>>;

EventsByUnit findEvents(VariantOp variant) {
  struct Life {
    std::pair<int64_t, Dim> size;
    size_t usesLeft;
  };
  EventsByUnit events;
  DenseMap<Operation *, Life> lives;
  DenseMap<Dim, std::pair<int64_t, Dim>> splits;
  for (Operation &step : variant.getOps()) {
    auto buffers = llvm::filter_to_vector(
        llvm::map_range(step.getOperands(),
                        [](Value value) { return value.getDefiningOp<ScratchOp>(); }),
        [](ScratchOp buffer) { return buffer != nullptr; });
    // A launch's results never take the place of its inputs: other workgroups still read those.
    for (ScratchOp buffer : buffers) {
      if (lives.contains(buffer))
        continue;
      std::pair<int64_t, Dim> &size = splits[buffer.getBytes()];
      if (!size.second)
        size = splitSize(buffer.getBytes());
      lives[buffer] = {size, buffer.getResult().getNumUses()};
      events[size.second].push_back({buffer, size.first, /*begins=*/true});
    }
    for (ScratchOp buffer : buffers)
      if (Life &life = lives[buffer]; --life.usesLeft == 0)
        events[life.size.second].push_back({buffer, life.size.first, /*begins=*/false});
  }
  return events;
}

void plan(VariantOp variant, bool hasFaultWord) {
  Shape arenas;
  // The runtime looks for it at the very start.
  if (hasFaultWord)
    arenas.push_back(constantDim(variant.getContext(), scratchAlignment));
  for (auto &[unit, events] : findEvents(variant)) {
    Layout layout = layOut(events);
    for (Event &event : events) {
      if (!event.begins)
        continue;
      event.buffer.setArena(arenas.size());
      event.buffer.setOffsetAttr(unit * layout.offsets[event.buffer]);
    }
    arenas.push_back(unit * layout.size);
  }
  variant.setArenasAttr(dimsAttr(variant.getContext(), arenas));
}

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    for (auto entry : getOperation().getOps<EntryPointOp>())
      for (auto variant : entry.getOps<VariantOp>())
        plan(variant, entry.takesTensors());
  }
};

} // namespace
} // namespace ingot::kernel
