#include "artifact/Validation.h"

#include "artifact/Batch.h"
#include "artifact/Choices.h"
#include "artifact/Expression.h"
#include "artifact/Format.h"
#include "artifact/Rounds.h"
#include "support/KernelSizes.h"

#include <algorithm>
#include <limits>

namespace ingot::artifact {

using namespace schema;

namespace {

constexpr uint32_t maxInt32 = std::numeric_limits<int32_t>::max();
/// Far beyond any GPU, and low enough that sums of sizes cannot overflow.
constexpr uint64_t maxWeightBytes = uint64_t{1} << 50;
constexpr uint64_t maxPageBytes = uint64_t{1} << 32;
constexpr size_t maxRanks = 256;
constexpr uint64_t maxImageSize = 4096;

/// Says where an error was found.
Status within(std::string_view kind, std::string_view name, Status status) {
  if (!status)
    return fail("{} '{}': {}", kind, name, status.error().message);
  return {};
}

Status checkIndex(std::string_view what, uint64_t index, size_t count) {
  if (index >= count)
    return fail("it refers to {} {}, and there are {}", what, index, count);
  return {};
}

Status checkRange(std::string_view what, uint64_t value, uint64_t least, uint64_t most) {
  if (value < least || value > most)
    return fail("{} is {}; expected {} to {}", what, value, least, most);
  return {};
}

Status checkBlobList(const HeaderT &header, uint64_t dataEnd) {
  uint64_t end = sizeof(Preamble);
  for (const Blob &blob : header.blobs) {
    if (blob.offset() < end || blob.offset() % alignment != 0 || blob.offset() > dataEnd ||
        blob.size() > dataEnd - blob.offset())
      return fail("the blob of {} bytes at offset {} is misplaced", blob.size(), blob.offset());
    end = blob.offset() + blob.size();
  }
  return {};
}

Status checkBlob(const HeaderT &header, const std::unique_ptr<Blob> &blob) {
  if (!blob)
    return fail("its data is missing");
  if (!findBlob(header, *blob))
    return fail("the file has no blob of {} bytes at offset {}", blob->size(), blob->offset());
  return {};
}

/// Checks one entry point of one target.
struct ProgramChecker {
  const HeaderT &header;
  const TargetT &target;
  const EntryPointT &entry;

  Status check(const std::unique_ptr<ExpressionT> &expression) const {
    return expression ? validate(*expression, entry.dimensions.size()) : Status();
  }

  Status check(const ArgumentT &argument) const {
    INGOT_TRY(check(argument.value));
    switch (argument.kind) {
    case ArgumentKind::Int32:
    case ArgumentKind::Scratch:
      return {};
    case ArgumentKind::Weight:
      return checkIndex("weight", argument.index, header.weights.size());
    case ArgumentKind::Input:
      return checkIndex("input", argument.index, entry.inputs.size());
    case ArgumentKind::Output:
      return checkIndex("output", argument.index, entry.outputs.size());
    }
    return fail("an argument has the unknown kind {}", static_cast<int>(argument.kind));
  }

  Status check(const LaunchT &launch) const {
    if (launch.grid.size() != 3)
      return fail("its grid has {} dimensions instead of 3", launch.grid.size());
    for (const auto &extent : launch.grid)
      INGOT_TRY(check(extent));
    for (const auto &argument : launch.arguments)
      INGOT_TRY(check(*argument));
    return check(launch.multiply_adds);
  }

  Status checkTransfer(const LaunchT &launch) const {
    Split split = header.decoder && !entry.graph ? header.decoder->split : Split::None;
    bool isCollective =
        launch.transfer == Transfer::AllReduce || launch.transfer == Transfer::AllGather;
    if (launch.transfer > Transfer::MAX ||
        split != (isCollective ? Split::Tensor : Split::Layers) || entry.name != batch::entryPoint)
      return fail("it has a transfer of kind {}, which has no place here",
                  static_cast<int>(launch.transfer));
    size_t buffers = isCollective ? 2 : 1;
    INGOT_TRY(
        checkRange("a transfer's count of buffers", launch.arguments.size(), buffers, buffers));
    for (const auto &argument : launch.arguments) {
      if (argument->kind == ArgumentKind::Int32)
        return fail("a transfer has a number for a buffer");
      INGOT_TRY(check(*argument));
    }
    return check(launch.transfer_bytes);
  }

  Status check(const CheckpointT &checkpoint, size_t launchCount) const {
    INGOT_TRY(checkRange("its count of launches", checkpoint.launches, 0, launchCount));
    INGOT_TRY(checkRange("its width", checkpoint.width, 1, maxInt32));
    if (!checkpoint.location || checkpoint.location->kind == ArgumentKind::Int32)
      return fail("it has no location");
    return check(*checkpoint.location);
  }

  Status check(const VariantT &variant) const {
    if (variant.phase != "decode" && variant.phase != "prefill" &&
        variant.phase != rounds::verifyPhase && header.decoder && !entry.graph)
      return fail("its phase is '{}'; expected decode, prefill or verify", variant.phase);
    for (const auto &limit : variant.limits)
      INGOT_TRY(checkIndex("dimension", limit->dimension, entry.dimensions.size()));
    INGOT_TRY(check(variant.scratch_bytes));
    for (const auto &launch : variant.launches) {
      if (launch->transfer != Transfer::None) {
        INGOT_TRY(checkTransfer(*launch));
        continue;
      }
      INGOT_TRY(checkIndex("kernel", launch->kernel, target.kernels.size()));
      INGOT_TRY(within("launch of", target.kernels[launch->kernel]->name, check(*launch)));
    }
    for (const auto &point : variant.checkpoints)
      INGOT_TRY(within("checkpoint", point->name, check(*point, variant.launches.size())));
    return {};
  }

  Status check(const BufferT &buffer) const {
    if (buffer.type > ElementType::MAX)
      return fail("it has the unknown type {}", static_cast<int>(buffer.type));
    for (const auto &size : buffer.shape)
      INGOT_TRY(check(size));
    return check(buffer.bytes);
  }

  Status check(const PlainGraphT &graph) const {
    size_t count = entry.dimensions.size();
    INGOT_TRY(checkRange("its count of sources", graph.sources.size(), count, count));
    for (size_t index = 0; index < count; ++index) {
      const DimensionSourceT &source = *graph.sources[index];
      if (source.origin != Origin::Derived)
        INGOT_TRY(checkIndex("input", source.input, entry.inputs.size()));
      if (source.origin == Origin::Axis)
        INGOT_TRY(checkIndex("axis", source.index, entry.inputs[source.input]->shape.size()));
      if (source.value)
        INGOT_TRY(validate(*source.value, index));
    }
    for (const auto *refusals : {&graph.requirements, &graph.faults}) {
      for (const auto &refusal : *refusals) {
        INGOT_TRY(check(refusal->condition));
        for (const auto &shown : refusal->shown)
          INGOT_TRY(check(shown));
      }
    }
    return {};
  }

  Status check() const {
    for (const auto *buffers : {&entry.inputs, &entry.outputs})
      for (const auto &buffer : *buffers)
        INGOT_TRY(within("buffer", buffer->name, check(*buffer)));
    if (entry.graph)
      INGOT_TRY(check(*entry.graph));
    if (entry.variants.empty() || !entry.variants.back()->limits.empty())
      return fail("its last variant must have no limits");
    for (const auto &variant : entry.variants)
      INGOT_TRY(within("variant", variant->name, check(*variant)));
    return {};
  }
};

Status checkKernel(const TargetT &target, const KernelT &kernel) {
  INGOT_TRY(checkIndex("module", kernel.module_, target.modules.size()));
  return checkRange("its count of threads", kernel.threads, 1, 1024);
}

Status checkTarget(const HeaderT &header, const TargetT &target) {
  for (const auto &module : target.modules) {
    INGOT_TRY(within("module", module->name, checkBlob(header, module->code)));
    for (const auto *text : {&module->source, &module->library})
      if (*text)
        INGOT_TRY(within("module", module->name, checkBlob(header, *text)));
  }
  for (const auto &kernel : target.kernels)
    INGOT_TRY(within("kernel", kernel->name, checkKernel(target, *kernel)));
  if (target.ranks.empty())
    return fail("it has no launch program");
  bool isSplit = header.decoder && header.decoder->split != Split::None;
  size_t ranks =
      isSplit ? std::clamp<size_t>(header.targets.front()->ranks.size(), 2, maxRanks) : 1;
  INGOT_TRY(checkRange("its count of GPUs", target.ranks.size(), ranks, ranks));
  for (const auto &rank : target.ranks)
    for (const auto &entry : rank->entry_points)
      INGOT_TRY(within("entry point", entry->name, ProgramChecker{header, target, *entry}.check()));
  return {};
}

Status checkDrafter(const DecoderT &decoder, const DrafterT &drafter) {
  INGOT_TRY(checkRange("the kind of drafter", static_cast<int>(drafter.kind), 0,
                       static_cast<int>(DraftKind::MAX)));
  INGOT_TRY(checkRange("the length of a draft", drafter.most_tokens, 1, dev::mostRoundRows - 1));
  INGOT_TRY(checkIndex("mask token", drafter.mask_token, decoder.vocabulary_size));
  return checkRange("the drafter's count of logits", drafter.logit_count, 1, maxInt32);
}

Status checkDecoder(const DecoderT &decoder) {
  INGOT_TRY(checkRange("the context length", decoder.context_length, 1, maxInt32));
  INGOT_TRY(checkRange("the vocabulary size", decoder.vocabulary_size, 1, maxInt32));
  INGOT_TRY(checkRange("the count of logits", decoder.logit_count, 1, maxInt32));
  INGOT_TRY(checkRange("the size of the recurrent state", decoder.state_bytes, 0, maxPageBytes));
  INGOT_TRY(checkRange("the kind of split", static_cast<int>(decoder.split), 0,
                       static_cast<int>(Split::MAX)));
  for (const auto &group : decoder.cache_groups) {
    INGOT_TRY(checkRange("the count of tokens in a page", group->page_tokens, 1, maxInt32));
    INGOT_TRY(checkRange("the size of a page", group->page_bytes, 1, maxPageBytes));
  }
  for (const auto &rule : decoder.cut_rules)
    for (uint32_t multiple : rule->multiples_of)
      INGOT_TRY(checkRange("a cut rule's multiple", multiple, 1, UINT32_MAX));
  for (const auto &layer : decoder.layers)
    INGOT_TRY(within("layer with mask", layer->mask,
                     checkIndex("cache group", layer->cache_group, decoder.cache_groups.size())));
  return decoder.drafter ? checkDrafter(decoder, *decoder.drafter) : Status();
}

Status checkSampling(const RecommendedSamplingT &sampling) {
  auto check = [](std::string_view what, std::optional<float> value, float least,
                  float most) -> Status {
    if (value && !(*value >= least && *value <= most))
      return fail("the recommended {} is {}; expected {} to {}", what, *value, least, most);
    return {};
  };
  INGOT_TRY(check("temperature", sampling.temperature, 0, 1e6F));
  INGOT_TRY(check("top-p", sampling.top_p, 0, 1));
  INGOT_TRY(check("min-p", sampling.min_p, 0, 1));
  return check("repetition penalty", sampling.repetition_penalty, 0.01F, 100);
}

Status checkSuppressed(const VocabularyT &vocabulary, const DecoderT &decoder) {
  uint32_t choices = countChoices(decoder);
  for (const auto *tokens : {&vocabulary.suppressed, &vocabulary.suppressed_first})
    for (uint32_t token : *tokens)
      INGOT_TRY(checkRange("a suppressed token", token, 0, choices - 1));
  return checkRange("the count of suppressed tokens",
                    vocabulary.suppressed.size() + vocabulary.suppressed_first.size(), 0,
                    choices - 1);
}

Status checkImageEncoder(const HeaderT &header, const ImageEncoderT &encoder) {
  if (!header.decoder || encoder.marker.empty() || encoder.resampling > Resampling::MAX)
    return fail("the image encoder has no decoder, no marker or an unknown resampling");
  INGOT_TRY(checkRange("the size of an image", encoder.size, 1, maxImageSize));
  INGOT_TRY(checkRange("the tokens of an image", encoder.tokens, 1, maxImageSize * maxImageSize));
  return checkRange("the width of an image's rows", encoder.width, 1, maxInt32);
}

Status checkSelfTest(const HeaderT &header, const SelfTestT &test) {
  if (!header.decoder)
    return fail("there is no decoder");
  uint64_t tokens = test.tokens.size();
  INGOT_TRY(checkRange("the count of tokens", tokens, 1, header.decoder->context_length));
  uint64_t prefilled = 0;
  for (uint32_t chunk : test.prefill_chunks) {
    INGOT_TRY(checkRange("a chunk's length", chunk, 1, tokens - prefilled));
    prefilled += chunk;
  }
  for (const auto &reference : test.checkpoints) {
    INGOT_TRY(within("checkpoint", reference->name, checkBlob(header, reference->values)));
    if (reference->values->size() % (tokens * sizeof(float)) != 0)
      return fail("checkpoint '{}' does not hold a row for each token", reference->name);
    if (!(reference->tolerance > 0))
      return fail("checkpoint '{}' has no positive tolerance", reference->name);
  }
  INGOT_TRY(checkBlob(header, test.logits));
  uint64_t rowBytes = header.decoder->logit_count * sizeof(float);
  if (test.logits->size() % rowBytes != 0)
    return fail("the logits are no whole rows of {} bytes", rowBytes);
  INGOT_TRY(checkRange("the count of rows of logits", test.logits->size() / rowBytes, 1, tokens));
  if (!(test.tolerance > 0))
    return fail("the tolerance is {}; expected a positive number", test.tolerance);
  if (!test.draft)
    return {};
  INGOT_TRY(checkBlob(header, test.draft->values));
  const auto &drafter = header.decoder->drafter;
  uint64_t draftBytes = drafter ? drafter->logit_count * sizeof(float) : 0;
  if (!drafter || test.draft->values->size() % draftBytes != 0 || !(test.draft->tolerance > 0))
    return fail("the drafter's logits need a drafter, whole rows and a positive tolerance");
  return checkRange("the count of rows of the drafter's logits",
                    test.draft->values->size() / draftBytes, 1,
                    std::min<uint64_t>(tokens - prefilled, drafter->most_tokens + 1));
}

} // namespace

std::optional<size_t> findBlob(const HeaderT &header, const Blob &blob) {
  // An empty blob shares its offset with the next one.
  auto place = [](const Blob &each) { return std::pair(each.offset(), each.size()); };
  auto found = std::ranges::lower_bound(header.blobs, place(blob), {}, place);
  if (found == header.blobs.end() || place(*found) != place(blob) ||
      found->checksum() != blob.checksum())
    return std::nullopt;
  return found - header.blobs.begin();
}

Status validate(const HeaderT &header, uint64_t dataEnd) {
  INGOT_TRY(checkBlobList(header, dataEnd));
  uint64_t weightBytes = 0;
  for (const auto &weight : header.weights) {
    if (!weight->data || !isSynthetic(*weight))
      INGOT_TRY(within("weight", weight->name, checkBlob(header, weight->data)));
    INGOT_TRY(
        within("weight", weight->name,
               checkRange("its size", weight->data->size(), 0, maxWeightBytes - weightBytes)));
    weightBytes += weight->data->size();
  }
  if (header.decoder)
    INGOT_TRY(checkDecoder(*header.decoder));
  if (header.decoder && header.vocabulary)
    INGOT_TRY(checkSuppressed(*header.vocabulary, *header.decoder));
  if (header.sampling)
    INGOT_TRY(checkSampling(*header.sampling));
  INGOT_TRY(checkRange("the kind of pooling", static_cast<int>(header.pooling), 0,
                       static_cast<int>(Pooling::MAX)));
  if (header.image_encoder)
    INGOT_TRY(checkImageEncoder(header, *header.image_encoder));
  if (header.targets.empty())
    return fail("it has no target");
  for (const auto &target : header.targets)
    INGOT_TRY(within("target", target->name, checkTarget(header, *target)));
  if (header.self_test)
    INGOT_TRY(within("self-test of", header.name, checkSelfTest(header, *header.self_test)));
  return {};
}

} // namespace ingot::artifact
