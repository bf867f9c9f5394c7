#include "runtime/decoder/DecoderProgram.h"

#include "artifact/Batch.h"
#include "artifact/Sampling.h"

#include <algorithm>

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
  FirstPages
};

std::vector<std::string> knownDimensions(const schema::DecoderT &decoder) {
  std::vector<std::string> names;
  for (std::string_view name :
       {batch::tokens, batch::sequences, batch::outputs, batch::sequenceTokens, sampling::draws,
        batch::keyPages, batch::uneven, batch::slots, batch::states})
    names.emplace_back(name);
  for (size_t group = 0; group < decoder.cache_groups.size(); ++group)
    names.push_back(nameInGroup(batch::pagesPrefix, group));
  return names;
}

} // namespace

exec::Dimensions StepEntry::dimensions(const StepShape &step, const CacheShape &cache) const {
  std::array<int64_t, FirstPages> sizes = {step.tokens,         step.sequences, step.outputs,
                                           step.sequenceTokens, step.draws,     step.keyPages,
                                           step.uneven,         cache.slots,    cache.states};
  return named.values([&](size_t name) {
    return name < FirstPages ? sizes[name] : cache.poolPages[name - FirstPages];
  });
}

Result<DecoderProgram> DecoderProgram::find(const schema::HeaderT &header, size_t target,
                                            size_t rank) {
  DecoderProgram program;
  program.header = &header;
  program.decoder = header.decoder.get();
  program.target = header.targets[target].get();
  program.rank = rank;
  const schema::RankT &entries = *program.target->ranks[rank];
  program.model.entry = exec::findEntryPoint(entries, batch::entryPoint);
  program.sampler.entry = exec::findEntryPoint(entries, sampling::entryPoint);
  program.imageEncoder = exec::findEntryPoint(entries, batch::imageEntryPoint);
  if (!program.model || !program.decoder)
    return fail("the artifact has no decoder");

  // Planning takes time in proportion to the products of these. A cache group has two inputs.
  if (std::max({program.model->dimensions.size(), program.model->variants.size(),
                program.model->inputs.size() / 2, program.decoder->cache_groups.size()}) >
      maxListLength)
    return fail("the decoder has more dimensions, variants, pairs of inputs or cache groups than "
                "the limit of {}",
                maxListLength);
  std::vector<std::string> names = knownDimensions(*program.decoder);
  for (StepEntry *step : {&program.model, &program.sampler}) {
    if (*step) {
      INGOT_ASSIGN(step->named, exec::NamedDimensions::match(**step, names));
    }
  }
  INGOT_TRY(program.checkOutputs());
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
  exec::Dimensions dimensions = model.dimensions({}, unit);
  auto measure = [&](std::string_view name) -> Result<uint64_t> {
    INGOT_ASSIGN(uint64_t bytes, exec::bufferBytes(model->inputs, name, dimensions));
    if (bytes > maxShareBytes)
      return fail("each item of the buffer '{}' takes {} bytes, and the limit is {}", name, bytes,
                  maxShareBytes);
    return bytes;
  };
  for (size_t group = 0; group < unit.poolPages.size(); ++group) {
    INGOT_ASSIGN(pageBytes.emplace_back(), measure(nameInGroup(batch::poolPrefix, group)));
  }
  INGOT_ASSIGN(stateBytes, measure(batch::state));
  return {};
}

exec::EntryPoints DecoderProgram::entryPoints() const {
  exec::EntryPoints entries = {model.entry, sampler.entry, imageEncoder};
  std::erase(entries, nullptr);
  return entries;
}

const schema::VariantT &DecoderProgram::lastDecodeVariant() const {
  auto found = std::find_if(model->variants.rbegin(), model->variants.rend(),
                            [](const auto &variant) { return variant->phase == "decode"; });
  return found == model->variants.rend() ? *model->variants.back() : **found;
}

int64_t DecoderProgram::invariantDecodeSequences() const {
  int64_t sequences = INT32_MAX;
  for (const auto &limit : lastDecodeVariant().limits)
    if (size_t name = model.named.nameOf(limit->dimension);
        name == Tokens || name == Sequences || name == Outputs)
      sequences = std::min(sequences, limit->maximum);
  return std::max<int64_t>(sequences, 1);
}

const schema::VariantT &DecoderProgram::selectVariant(const exec::Dimensions &dimensions,
                                                      Kernels kernels) const {
  if (kernels == Kernels::Fastest)
    return exec::firstFitting(*model, dimensions);
  if (kernels == Kernels::OfLargerStep) {
    int fitting = 0;
    for (const auto &variant : model->variants)
      if (exec::fits(*variant, dimensions) && ++fitting == 2)
        return *variant;
  }
  if (kernels == Kernels::InvariantDecode && exec::fits(lastDecodeVariant(), dimensions))
    return lastDecodeVariant();
  return *model->variants.back();
}

bool DecoderProgram::followsKeys() const {
  return std::ranges::count(model->dimensions, batch::keyPages) > 0;
}

bool DecoderProgram::acceptsPadding(const schema::VariantT &variant) const {
  return std::ranges::any_of(variant.limits, [&](const auto &limit) {
    return model.named.nameOf(limit->dimension) == SequenceTokens && limit->maximum == 1;
  });
}

} // namespace ingot
