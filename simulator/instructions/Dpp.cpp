// The source lane of each DPP control. A row is 16 lanes.
#include "simulator/instructions/Dpp.h"

#include <functional>

namespace ingot::sim {
namespace {

constexpr int noLane = -1;

struct Control {
  std::string_view name;
  int (*sourceOf)(int lane, int amount);
};

constexpr Control controls[] = {
    {"row_shl", [](int lane, int n) { return lane % 16 + n > 15 ? noLane : lane + n; }},
    {"row_shr", [](int lane, int n) { return lane % 16 < n ? noLane : lane - n; }},
    {"row_ror", [](int lane, int n) { return (lane & ~15) | ((lane - n) & 15); }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_share", [](int lane, int n) { return (lane & ~15) | n; }},
    {"row_newbcast", [](int lane, int n) { return (lane & ~15) | n; }},
    {"row_xmask", [](int lane, int n) { return lane ^ n; }},
    {"wave_shl", [](int lane, int) { return lane == 63 ? noLane : lane + 1; }},
    {"wave_shr", [](int lane, int) { return lane == 0 ? noLane : lane - 1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) & 63; }},
    {"wave_ror", [](int lane, int) { return (lane - 1) & 63; }},
    {"row_bcast",
     [](int lane, int n) { return lane <= n ? noLane : (n == 15 ? (lane & ~15) - 1 : 31); }},
};

std::function<int(int)> takeControl(Binder &binder) {
  for (std::string_view name : {"quad_perm", "dpp8"}) {
    if (std::vector<unsigned> picks = binder.takeList(name); !picks.empty())
      return [picks](int lane) { return lane - lane % picks.size() + picks[lane % picks.size()]; };
  }
  for (const Control &control : controls) {
    if (std::optional<std::string> text = binder.takeModifier(control.name)) {
      int amount = text->empty() ? 0 : binder.takeInteger(control.name);
      return [&control, amount](int lane) { return control.sourceOf(lane, amount); };
    }
  }
  return nullptr;
}

} // namespace

std::optional<LanePattern> takeDppPattern(Binder &binder) {
  if (binder.statement.modifiers.empty())
    return std::nullopt;
  std::function<int(int)> sourceOf = takeControl(binder);
  if (!sourceOf)
    return std::nullopt;

  LanePattern pattern{.zeroInvalid = binder.takeFlag("bound_ctrl") || binder.takeFlag("dpp8"),
                      .fetchInactive = binder.takeFlag("fi")};
  int64_t rows = binder.takeInteger("row_mask", 0xf);
  int64_t banks = binder.takeInteger("bank_mask", 0xf);
  for (unsigned lane = 0; lane < binder.lanes(); ++lane) {
    if (int source = sourceOf(lane); source != noLane) {
      pattern.sourceLane[lane] = source;
      pattern.validLanes |= uint64_t{1} << lane;
    }
    if ((rows >> (lane / 16)) & (banks >> (lane % 16 / 4)) & 1)
      pattern.enabledLanes |= uint64_t{1} << lane;
  }
  return pattern;
}

} // namespace ingot::sim
