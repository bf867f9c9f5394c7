#include "runtime/speculation/Speculation.h"

#include "runtime/scheduler/Scheduler.h"

namespace ingot {

static SpeculationType typeOf(const schema::DrafterT &drafter) {
  return drafter.kind == schema::DraftKind::Model   ? SpeculationType::SmallModel
         : drafter.kind == schema::DraftKind::Block ? SpeculationType::Block
                                                    : SpeculationType::DraftLayers;
}

static std::string nameOf(SpeculationType type) {
  auto types = speculationTypes();
  return std::ranges::find(types, type, &decltype(types)::value_type::second)->first;
}

std::string typeName(const schema::DrafterT &drafter) { return nameOf(typeOf(drafter)); }

Result<Speculation> Speculation::choose(const DecoderProgram &program,
                                        const SpeculationOptions &options) {
  // Each further token of a stepwise draft costs as much as the first, and is less often right.
  constexpr int64_t usualSteps = 7;
  using enum SpeculationType;
  if (options.mostTokens.value_or(0) < 0)
    return fail("--spec-draft-n-max is {}; expected 0 or more", *options.mostTokens);
  const schema::DrafterT *drafter = program.decoder->drafter.get();
  bool hasRounds = program.mostRoundRows() > 1;
  SpeculationType type = options.type;
  if (type == Auto)
    type = drafter && hasRounds ? typeOf(*drafter) : None;
  if (type == None || options.mostTokens == 0)
    return Speculation();
  if (type != Lookup && !drafter)
    return fail("--spec-type {}: the artifact has no drafter; compile it with -md", nameOf(type));
  if (type != Lookup && type != typeOf(*drafter))
    return fail("--spec-type {}: the artifact's drafter is of the type {}", nameOf(type),
                typeName(*drafter));
  if (!hasRounds)
    return fail(
        "--spec-type {}: the artifact has no kernels that verify a draft. An older one needs "
        "compiling again; of recurrent layers, only delta nets have them",
        nameOf(type));

  int64_t most = program.mostRoundRows() - 1;
  if (type != Lookup)
    most = std::min<int64_t>(most, drafter->most_tokens);
  int64_t usual = type == Lookup || type == Block ? most : usualSteps;
  return Speculation{.drafter = type == Lookup ? nullptr : drafter,
                     .mostTokens = std::min(most, options.mostTokens.value_or(usual)),
                     .mostRoundTokens = program.mostRoundTokens()};
}

void Speculation::widen(Capacity &capacity) const {
  if (!*this)
    return;
  capacity.roundTokens = std::min(mostRoundTokens, capacity.sequences * (mostTokens + 1));
  capacity.hasDrafter = drafter != nullptr;
  capacity.tokens =
      std::max({capacity.tokens, capacity.roundTokens, followsLate() ? mostUnfollowed : 0});
  capacity.outputs = std::max(capacity.outputs, capacity.roundTokens);
}

} // namespace ingot
