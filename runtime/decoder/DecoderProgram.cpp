#include "runtime/decoder/DecoderProgram.h"

#include "artifact/Rounds.h"
#include "artifact/Sampling.h"

#include <algorithm>

#include <ranges>

namespace ingot {
namespace {

constexpr size_t maxListLength = 256;
/// Low enough that it can be multiplied by any count of pages or states.
constexpr uint64_t maxShareBytes = uint64_t{1} << 32;

/// The dimensions that the runtime has values for. Each group's pages come last.
enum Known : size_t {
  Tokens,
  Sequences,
  Outputs,
  SequenceTokens,
  Draws,
  KeyPages,
  Uneven,
  Slots,
  States,
  RoundTokens,
  FirstPages
};

std::vector<std::string> knownDimensions(const schema::DecoderT &decoder) {
  std::vector<std::string> names;
  for (std::string_view name :
       {batch::tokens, batch::sequences, batch::outputs, batch::sequenceTokens, sampling::draws,
        batch::keyPages, batch::uneven, batch::slots, batch::states, rounds::roundTokens})
    names.emplace_back(name);
  for (size_t group = 0; group < decoder.cache_groups.size(); ++group)
    names.push_back(nameInGroup(batch::pagesPrefix, group));
  return names;
}

} // namespace

exec::Dimensions StepEntry::dimensions(const StepShape &step, const CacheShape &cache) const {
  std::array<int64_t, FirstPages> sizes = {
      step.tokens,   step.sequences, step.outputs, step.sequenceTokens, step.draws,
      step.keyPages, step.uneven,    cache.slots,  cache.states,        cache.roundTokens};
  return named.values([&](size_t name) {
    return name < FirstPages ? sizes[name] : cache.poolPages[name - FirstPages];
  });
}

static bool runsRounds(const schema::VariantT &variant) {
  return variant.phase == rounds::verifyPhase;
}

const schema::VariantT &StepEntry::invariantVariant() const {
  for (std::string_view phase : {rounds::verifyPhase, std::string_view("decode")})
    for (auto variant = entry->variants.rbegin(); variant != entry->variants.rend(); ++variant)
      if ((*variant)->phase == phase)
        return **variant;
  return *entry->variants.back();
}

const schema::VariantT &StepEntry::selectVariant(const exec::Dimensions &dimensions,
                                                 Kernels kernels, bool isRound) const {
  if (kernels == Kernels::InvariantDecode && exec::fits(invariantVariant(), dimensions))
    return invariantVariant();
  if (kernels == Kernels::OfLargestBatch)
    for (const auto &variant : entry->variants | std::views::reverse)
      if (variant->phase == "decode" && exec::fits(*variant, dimensions))
        return *variant;
  int wanted = kernels == Kernels::Fastest ? 1 : kernels == Kernels::OfLargerStep ? 2 : 0;
  for (const auto &variant : entry->variants)
    if (runsRounds(*variant) == isRound && exec::fits(*variant, dimensions) && --wanted == 0)
      return *variant;
  return *entry->variants.back();
}

std::optional<int64_t> StepEntry::limitOf(const schema::VariantT &variant,
                                          std::string_view name) const {
  for (const auto &limit : variant.limits)
    if (entry->dimensions[limit->dimension] == name)
      return limit->maximum;
  return std::nullopt;
}

bool StepEntry::acceptsPadding(const schema::VariantT &variant) const {
  return runsRounds(variant) || limitOf(variant, batch::sequenceTokens) == 1;
}

Result<DecoderProgram> DecoderProgram::find(const schema::HeaderT &header, size_t target,
                                            size_t rank) {
  DecoderProgram program;
  program.header = &header;
  program.decoder = header.decoder.get();
  program.target = header.targets[target].get();
  program.rank = rank;
  const schema::RankT &entries = *program.target->ranks[rank];
  auto commitOf = [](std::string_view name) {
    return fmt::format("{}{}", name, rounds::commitSuffix);
  };
  const std::pair<StepEntry *, std::string> steps[] = {
      {&program.model, std::string(batch::entryPoint)},
      {&program.sampler, std::string(sampling::entryPoint)},
      {&program.commit, commitOf(batch::entryPoint)},
      {&program.follower, std::string(rounds::follower)},
      {&program.followerCommit, commitOf(rounds::follower)},
      {&program.drafter, std::string(rounds::drafter)},
      {&program.draftSampler, std::string(rounds::draftSampler)}};
  for (const auto &[step, name] : steps)
    step->entry = exec::findEntryPoint(entries, name);
  program.imageEncoder = exec::findEntryPoint(entries, batch::imageEntryPoint);
  if (!program.model || !program.decoder)
    return fail("the artifact has no decoder");

  // Planning takes time in proportion to the products of these. A cache group has two inputs.
  for (const auto &[step, name] : steps)
    if (*step &&
        std::max({(*step)->dimensions.size(), (*step)->variants.size(), (*step)->inputs.size() / 2,
                  program.decoder->cache_groups.size()}) > maxListLength)
      return fail("the {} has more dimensions, variants, pairs of inputs or cache groups than "
                  "the limit of {}",
                  name, maxListLength);
  std::vector<std::string> names = knownDimensions(*program.decoder);
  for (const auto &[step, name] : steps) {
    if (*step) {
      INGOT_ASSIGN(step->named, exec::NamedDimensions::match(**step, names));
    }
  }
  INGOT_TRY(program.checkOutputs());
  INGOT_TRY(program.checkDrafter());
  INGOT_TRY(program.bindImageEncoder());
  INGOT_TRY(program.measureCache());
  return program;
}

Status DecoderProgram::checkOutputs() const {
  bool handsOn = decoder->split == schema::Split::Layers && rank + 1 < countRanks(*header);
  if (handsOn && (hasLogits() || sampler))
    return fail("only the last GPU of a layer split has logits");
  if (!handsOn && (model->outputs.size() != 1 || model->outputs[0]->name != batch::logits))
    return fail("the decoder must have one output, '{}'", batch::logits);
  return {};
}

Status DecoderProgram::checkDrafter() const {
  bool isDue = decoder->drafter && (sampler || follower || drafter || draftSampler);
  for (const StepEntry *step : {&sampler, &follower, &drafter, &draftSampler})
    if (isDue && !*step)
      return fail("the GPU that picks tokens lacks a part of the drafter");
  if (!decoder->drafter && (follower || followerCommit || drafter || draftSampler))
    return fail("the artifact has a drafter's entry points, and no description of it");
  return {};
}

Status DecoderProgram::bindImageEncoder() {
  if ((imageEncoder != nullptr) != (header->image_encoder && rank == 0) ||
      (imageEncoder && (!imageEncoder->graph || imageEncoder->inputs.size() != 1 ||
                        imageEncoder->outputs.size() != 1)))
    return fail("the image encoder must be a graph on the first GPU, with a description, one input "
                "and one output");
  if (!imageEncoder)
    return {};
  auto readInput = [](const schema::DimensionSourceT &) -> Result<int64_t> {
    return fail("the image encoder must take images of one size");
  };
  INGOT_ASSIGN(imageDimensions, exec::deriveDimensions(*imageEncoder->graph, readInput));
  return exec::checkRequirements(*imageEncoder->graph, imageDimensions);
}

Status DecoderProgram::measureCache() {
  CacheShape unit = {.slots = 1, .states = 1};
  unit.poolPages.assign(decoder->cache_groups.size(), 1);
  auto measure = [&](const StepEntry &step, std::string_view name) -> Result<uint64_t> {
    if (!step)
      return 0;
    INGOT_ASSIGN(uint64_t bytes, exec::bufferBytes(step->inputs, name, step.dimensions({}, unit)));
    if (bytes > maxShareBytes)
      return fail("each item of the buffer '{}' takes {} bytes, and the limit is {}", name, bytes,
                  maxShareBytes);
    return bytes;
  };
  for (size_t group = 0; group < unit.poolPages.size(); ++group) {
    std::string pool = nameInGroup(batch::poolPrefix, group);
    INGOT_ASSIGN(pageBytes.emplace_back(), measure(model, pool));
    INGOT_ASSIGN(uint64_t drafted, measure(drafter, pool));
    pageBytesWithDrafter.push_back(std::max(pageBytes.back(), drafted));
  }
  INGOT_ASSIGN(stateBytes, measure(model, batch::state));
  INGOT_ASSIGN(drafterStateBytes, measure(follower, batch::state));
  INGOT_ASSIGN(rememberedBytes, measure(drafter, rounds::remembered));
  return {};
}

exec::EntryPoints DecoderProgram::entryPoints() const {
  exec::EntryPoints entries = {model.entry,          sampler.entry, commit.entry,
                               follower.entry,       drafter.entry, draftSampler.entry,
                               followerCommit.entry, imageEncoder};
  std::erase(entries, nullptr);
  return entries;
}

DecoderProgram DecoderProgram::within(const Capacity &capacity) const {
  DecoderProgram used = *this;
  if (capacity.roundTokens == 0)
    used.commit = {};
  if (capacity.hasDrafter)
    return used;
  used.follower = used.followerCommit = used.drafter = used.draftSampler = {};
  used.pageBytesWithDrafter = pageBytes;
  used.drafterStateBytes = used.rememberedBytes = 0;
  return used;
}

int64_t DecoderProgram::limitOfRounds(std::string_view name) const {
  for (const auto &variant : model->variants)
    if (runsRounds(*variant))
      return std::clamp<int64_t>(model.limitOf(*variant, name).value_or(0), 0, maxListLength);
  return 0;
}

int64_t DecoderProgram::invariantDecodeSequences() const {
  int64_t sequences = INT32_MAX;
  for (std::string_view name : {batch::tokens, batch::sequences, batch::outputs})
    sequences =
        std::min(sequences, model.limitOf(model.invariantVariant(), name).value_or(INT32_MAX));
  return std::max<int64_t>(sequences, 1);
}

bool DecoderProgram::followsKeys() const {
  return std::ranges::count(model->dimensions, batch::keyPages) > 0;
}

} // namespace ingot
