#include "runtime/rank/RankEngine.h"

#include "runtime/rank/ImageEncoder.h"

#include <cassert>

namespace ingot {

Status RankEngine::load(artifact::Reader &artifact, const Capacity &capacity, WeightData weights,
                        bool inCluster) {
  const DecoderProgram &program = decoderProgram = decoderProgram.within(capacity);
  hasWeights = weights == WeightData::Upload;
  INGOT_TRY(executor.loadKernels(artifact, *program.target, program.entryPoints()));
  // Only ROCm is known to replay stale inputs, and without weights no result is used.
  if (device().info().vendor == driver::Vendor::Amd && hasWeights) {
    ReplayCheck::Peers peers;
    if (inCluster)
      peers = {executor.communicator.get(), program.rank, countRanks(*program.header)};
    INGOT_ASSIGN(replayCheck, ReplayCheck::load(device(), peers));
  }
  // Only the host joins the GPUs of a layer split, so the first cannot take the last one's picks.
  schema::Split split = program.decoder->split;
  takesPicks = hasWeights && (split == schema::Split::Tensor ||
                              (split == schema::Split::None && program.sampler));
  if (takesPicks || capacity.roundTokens > 0) {
    INGOT_ASSIGN(
        feed,
        TokenFeed::load(device(),
                        {executor.communicator.get(), program.rank, countRanks(*program.header)},
                        std::max(capacity.sequences, 2 * capacity.roundTokens), program.choices()));
  }
  INGOT_ASSIGN(inputsSent, device().createEvent());
  INGOT_ASSIGN(buffers, DeviceMemory::allocate(executor, program, capacity));
  INGOT_TRY(bindEntryPoints());
  INGOT_TRY(hasWeights ? executor.uploadWeights() : executor.uploadIndices());
  INGOT_TRY(clearArrivals());
  // The pools stay as they are: kernels must cope with whatever a page held before.
  return clearInputs(device(), buffers);
}

Status RankEngine::clearArrivals() {
  const driver::DeviceBuffer &counters = buffers.arrivals;
  return counters.size == 0 ? Status() : device().fill(counters.address(), 0, counters.size);
}

Status RankEngine::bindEntryPoints() {
  const DecoderProgram &program = decoderProgram;
  INGOT_ASSIGN(model, executor.bind(*program.model, buffers.forModel()));
  if (program.sampler) {
    INGOT_ASSIGN(sampler, executor.bind(*program.sampler, buffers.forSampler()));
  }
  if (const schema::EntryPointT *encoder = program.imageEncoder) {
    INGOT_ASSIGN(exec::Binding image, executor.bind(*encoder, buffers.forImageEncoder(*encoder)));
    INGOT_ASSIGN(imageCall, image.prepare(program.imageDimensions));
  }
  return {};
}

Status RankEngine::takeImages(std::span<const ImagePart> parts) {
  nextImages = parts.size();
  if (parts.empty())
    return {};
  if (!decoderProgram.imageEncoder)
    return fail("the artifact has no image encoder");
  return encodeImages(executor, imageCall, *decoderProgram.header->image_encoder, buffers, parts);
}

std::vector<const exec::Call *> RankEngine::latestCalls() const {
  std::vector<const exec::Call *> calls(latest.images, &imageCall);
  const RoundCalls &round = latest.prepared->round;
  for (const exec::Call &call : round.drafts)
    calls.push_back(&call);
  if (latest.prepared->shape.stages.model)
    calls.push_back(&latest.prepared->call);
  for (const std::optional<exec::Call> *call : {&round.follow, &round.draw})
    if (*call)
      calls.push_back(&**call);
  for (const exec::Call &call : round.commits)
    calls.push_back(&call);
  if (latest.hasDraws)
    calls.push_back(&drawCall);
  return calls;
}

Result<std::shared_ptr<PreparedStep>> RankEngine::prepare(const StepLayout &layout) {
  const DecoderProgram &program = decoderProgram;
  const StepShape &shape = layout.shape;
  exec::Dimensions dimensions = program.model.dimensions(shape, buffers.plan.cache);
  const schema::VariantT &variant =
      program.model.selectVariant(dimensions, layout.kernels, shape.isRound);
  Result<exec::Call> call = model.prepare(std::move(dimensions), &variant);
  if (!call)
    return fail("in a step of {} token(s): {}{}", shape.tokens, call.error().message,
                shape.sequenceTokens > 1 ? "; a smaller -ub may help" : "");
  INGOT_ASSIGN(RoundCalls round, rounds().prepare(shape));
  return std::make_shared<PreparedStep>(
      PreparedStep{program.rank, shape, layout.kernels, std::move(*call), std::move(round)});
}

Status RankEngine::enqueueStages(PreparedStep &step, bool isChecked,
                                 const LaunchObserver &observer) {
  const Stages &stages = step.shape.stages;
  if (stages.drafts)
    INGOT_TRY(rounds().enqueueDrafts(step.shape, step.round,
                                     isChecked ? replayCheck->stampAddress() : 0));
  exec::Executor::Observer ofModel;
  if (observer)
    ofModel = [&](size_t done) { return observer(step, done); };
  if (stages.model)
    INGOT_TRY(executor.enqueue(step.call, ofModel));
  if (step.round.follow)
    INGOT_TRY(executor.enqueue(*step.round.follow));
  return stages.accepts ? rounds().enqueueEnd(step.shape, step.round) : Status();
}

/// None, unless the step's kernels accept padding.
replay::Indices RankEngine::indicesOf(const PreparedStep &step) const {
  if (!decoderProgram.model.acceptsPadding(step.variant()))
    return {};
  int64_t rows = step.shape.stages.drafts
                     ? DraftPasses(*decoderProgram.decoder->drafter, step.shape).endRow()
                     : step.shape.tokens;
  return {.rows = buffers.tokenRows.device.address(),
          .starts = buffers.sequenceStarts.device.address(),
          .outputs = buffers.outputRows.device.address(),
          .rowCount = static_cast<int>(rows),
          .startCount = static_cast<int>(step.shape.sequences + 1),
          .outputCount = static_cast<int>(step.shape.outputs)};
}

Result<RankEngine::RecordedStep> RankEngine::record(const StepLayout &layout) {
  RecordedStep recorded;
  INGOT_ASSIGN(recorded.prepared, prepare(layout));
  auto work = [&]() -> Status {
    if (replayCheck)
      INGOT_TRY(replayCheck->enqueueFirst(indicesOf(*recorded.prepared)));
    INGOT_TRY(enqueueStages(*recorded.prepared, replayCheck.has_value(), {}));
    return replayCheck ? replayCheck->enqueueLast() : Status();
  };
  INGOT_ASSIGN(recorded.graph, device().capture(work));
  return recorded;
}

Result<const RankEngine::RecordedStep *> RankEngine::findStep(const StepLayout &layout) {
  if (!layout.asGraph) {
    std::shared_ptr<PreparedStep> &prepared = plainStep.prepared;
    if (!prepared || prepared->shape != layout.shape || prepared->kernels != layout.kernels) {
      INGOT_ASSIGN(prepared, prepare(layout));
    }
    return &plainStep;
  }
  std::pair key(layout.shape, layout.kernels);
  auto found = graphs.find(key);
  if (found == graphs.end()) {
    INGOT_ASSIGN(RecordedStep recorded, record(layout));
    found = graphs.emplace(key, std::move(recorded)).first;
  }
  return &found->second;
}

Status RankEngine::awaitInputs() {
  return std::exchange(isSending, false) ? executor.waitFor(inputsSent) : Status();
}

Status RankEngine::sendInputs(const StepLayout &layout, bool isChecked) {
  INGOT_TRY(awaitInputs());
  INGOT_ASSIGN(std::vector<Upload> uploads, copyInputs(device(), decoderProgram, buffers, layout));
  if (isChecked)
    INGOT_TRY(replayCheck->sendStamp(uploads));
  if (layout.earlierPicks > 0) {
    if (!takesPicks)
      return fail("this GPU cannot take tokens from the step before");
    INGOT_TRY(feed->enqueue({.rows = buffers.tokenRows.device.address(),
                             .rowCount = layout.shape.tokens,
                             .picks = buffers.picks.device.address(),
                             .pickCount = layout.earlierPicks,
                             .endTokens = layout.endTokens,
                             .stamp = isChecked ? replayCheck->stampAddress() : 0}));
  }
  isSending = true;
  return device().record(inputsSent);
}

Status RankEngine::fetchReceipts() {
  return !queued.empty() && queued.front().isChecked ? replayCheck->fetchReceipts() : Status();
}

Status RankEngine::queue(const StepLayout &layout, const LaunchObserver &observer) {
  assert(queued.size() < 2);
  INGOT_ASSIGN(const RecordedStep *step, findStep(layout));
  bool isChecked = layout.asGraph && replayCheck;
  INGOT_TRY(fetchReceipts());
  INGOT_TRY(sendInputs(layout, isChecked));
  INGOT_TRY(layout.asGraph ? device().replay(step->graph)
                           : enqueueStages(*step->prepared, /*isChecked=*/false, observer));
  queued.push_back({step->prepared, nextImages, isChecked});
  return {};
}

Status RankEngine::sendDraws(const ResultLayout &layout) {
  return layout.draws.empty() ? Status() : copyDraws(device(), buffers, layout);
}

Status RankEngine::queueRoundEnd() {
  if (queued.empty() || !queued.back().prepared->shape.isRound)
    return fail("no round is under way");
  PreparedStep &step = *queued.back().prepared;
  return rounds().enqueueEnd(step.shape, step.round);
}

Status RankEngine::queueResults(const ResultLayout &layout) {
  assert(queued.size() == 1);
  size_t rowBytes = decoderProgram.decoder->logit_count * sizeof(float);
  std::byte *next = buffers.logits.host.bytes().data();
  for (auto [first, count] : layout.hostLogits) {
    INGOT_TRY(device().copyToHost({next, count * rowBytes},
                                  buffers.logits.device.address() + first * rowBytes));
    next += count * rowBytes;
  }
  size_t picks = layout.draws.size();
  if (picks == 0)
    return {};

  const StepShape &shape = queued.front().prepared->shape;
  if (!shape.isRound) {
    if (picks != drawCount) {
      INGOT_ASSIGN(drawCall, sampler.prepare(decoderProgram.sampler.dimensions(
                                 {.draws = std::ssize(layout.draws)}, buffers.plan.cache)));
      drawCount = picks;
    }
    INGOT_TRY(executor.enqueue(drawCall));
    queued.front().hasDraws = true;
  }
  if (shape.stages.model && std::ranges::any_of(layout.extras, &sampling::Extras::isScored))
    INGOT_TRY(device().copyToHost(
        buffers.scores.host.bytes().first(std::min<size_t>(picks, shape.outputs) *
                                          sizeof(sampling::TokenScores)),
        buffers.scores.device.address()));
  return device().copyToHost(buffers.picks.host.bytes().first(picks * sizeof(sampling::Pick)),
                             buffers.picks.device.address());
}

Status RankEngine::wait() {
  if (queued.empty())
    return fail("no step is under way");
  bool isLast = queued.size() == 1;
  if (isLast)
    INGOT_TRY(fetchReceipts());
  latest = std::move(queued.front());
  queued.pop_front();
  INGOT_TRY(isLast ? executor.wait() : awaitInputs());
  isSending = false;
  if (!replayWasStale())
    return {};
  // The check has written padding over these.
  buffers.sequenceStarts.sentBytes = buffers.outputRows.sentBytes = 0;
  // Workgroups that disagree on their inputs may leave a counter anywhere.
  return clearArrivals();
}

} // namespace ingot
