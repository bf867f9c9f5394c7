#include "runtime/batching/Batcher.h"

#include "runtime/batching/StepReport.h"

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

namespace ingot::batching {

Batcher::Batcher(Engine &engine, const ServiceLimits &limits, const ServiceOptions &options)
    : engine(engine), useGraph(options.useGraph), queuesAhead(options.queuesAhead),
      onStep(options.onStep), scheduler(*limits.decoder, limits.scheduler),
      drafting(engine, limits.speculation, options.deterministic) {
  for (const auto &group : limits.decoder->cache_groups)
    totals.pools.push_back({.pageTokens = group->page_tokens});
}

void Batcher::add(std::unique_ptr<Job> job) {
  scheduler.add(*job);
  RequestId id = job->id;
  jobs.emplace(id, std::move(job));
}

void Batcher::retire(Job &job) {
  scheduler.remove(job);
  FinishReason reason = job.outcome().reason;
  ++totals.finishedRequests;
  totals.cancelledRequests += reason == FinishReason::Cancelled;
  totals.failedRequests += reason == FinishReason::Failed;
  ended.push_back(std::move(jobs.extract(job.id).mapped()));
}

void Batcher::cancel(RequestId id) {
  if (auto found = jobs.find(id); found != jobs.end()) {
    found->second->end(FinishReason::Cancelled);
    retire(*found->second);
  }
}

void Batcher::endAll(FinishReason reason, const std::string &error) {
  while (!jobs.empty()) {
    Job &job = *jobs.begin()->second;
    job.end(reason, error);
    retire(job);
  }
}

void Batcher::deliverRound(const SequenceStep &part, Job &job, int64_t kept) {
  int64_t accepted = kept - 1;
  // Drafts past a place for a snapshot were not the drafter's fault.
  bool wasCut = accepted == part.judgedDrafts && (part.position + kept) % recurrentBlockTokens == 0;
  job.noteRound(part.drafts, accepted, accepted < part.drafts && !wasCut);
  totals.draftTokens += part.drafts;
  totals.acceptedTokens += accepted;
  scheduler.keepDraft(job, part.position + kept);
}

void Batcher::deliver(const ScheduledStep &scheduled, const StepResult &result) {
  size_t width = engine.program().decoder->logit_count;
  bool isRound = !result.kept.empty();
  std::span<const float> logits = result.logits;
  size_t draw = 0;
  for (size_t index = 0; index < scheduled.parts.size(); ++index) {
    // A new token may move those that the part views.
    const SequenceStep &part = scheduled.parts[index];
    if (part.isDropped)
      continue;
    int64_t end = part.end(), kept = isRound ? result.kept[index] : 1;
    Job &job = jobOf(scheduled.sequences[index]);
    int64_t lengthBefore = job.length();
    if (part.sampler) {
      for (size_t row = draw; row < draw + kept; ++row)
        job.takePick(result.picks[row], part.topScores ? &result.scores[row] : nullptr,
                     row + 1 < draw + kept);
    } else {
      for (int64_t position = end - part.logitRows; position < end; ++position) {
        if (position < end - part.drafts)
          totals.hostSampledTokens += job.takeLogits(position, logits.first(width));
        logits = logits.subspan(width);
      }
    }
    draw += isRound ? part.logitRows : part.sampler != nullptr;
    if (part.drafts > 0)
      deliverRound(part, job, kept);
    else
      job.acceptance.noteStepWithoutDraft();
    totals.stepTokens += end - part.position;
    totals.generatedTokens += job.length() - lengthBefore;
    if (job.hasEnded())
      retire(job);
  }
}

namespace {

/// Where no thread can be started, the work is done when it is waited for.
constexpr std::launch onThreadIfAny = std::launch::async | std::launch::deferred;

/// A copy of a job's part of a step, which another thread may change while the step is queued.
struct FilteredPart {
  Job *job;
  size_t index;
  SequenceStep part;
};

void maskAll(std::span<FilteredPart> parts, const Engine &engine) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < parts.size(); index = next++)
      parts[index].job->shapeDraws(parts[index].part, engine);
  };
  // A helper is worth its start only for several parts.
  constexpr size_t partsPerThread = 4;
  size_t threads =
      std::min<size_t>(parts.size() / partsPerThread, std::thread::hardware_concurrency() / 2);
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads)
    helpers.push_back(std::async(onThreadIfAny, work));
  work();
  for (std::future<void> &helper : helpers)
    helper.get();
}

} // namespace

Result<StepResult> Batcher::runApart(const ScheduledStep &scheduled, Stages stages) {
  engine.copyStates(scheduled.copies);
  INGOT_ASSIGN(StepResult result,
               engine.step(scheduled.parts, scheduled.edits,
                           {.useGraph = useGraph && stages.drafts, .stages = stages}));
  if (onStep)
    onStep({engine, scheduled, result, scheduler.pagesInUse()});
  return result;
}

Status Batcher::catchUp() {
  ScheduledStep late = scheduler.takeUnfollowed(), some;
  int64_t tokens = 0;
  for (size_t index = 0; index < late.parts.size(); ++index) {
    some.parts.push_back(late.parts[index]);
    some.sequences.push_back(late.sequences[index]);
    tokens += std::ssize(late.parts[index].tokens);
    if (index + 1 < late.parts.size() &&
        tokens + std::ssize(late.parts[index + 1].tokens) <= engine.capacity().tokens)
      continue;
    INGOT_TRY(runApart(std::exchange(some, {}), {.model = false, .follows = true}));
    tokens = 0;
  }
  return {};
}

Result<ScheduledStep *> Batcher::plan(Stages &stages) {
  ScheduledStep &scheduled = scheduler.plan();
  bool isRound = drafting.addDrafts(scheduler, scheduled);
  INGOT_TRY(catchUp());
  stages = {.follows = scheduled.follows};
  if (!isRound)
    return &scheduled;
  stages.accepts = std::ranges::none_of(
      scheduled.sequences, [](Sequence *sequence) { return jobOf(sequence).heedsDrafts(); });
  stages.drafts = drafting.hasDrafter() && stages.accepts && engine.joinsDrafts();
  if (stages.drafts || !drafting.hasDrafter())
    return &scheduled;

  for (size_t index = 0; index < scheduled.parts.size(); ++index)
    jobOf(scheduled.sequences[index]).offerDraw(scheduled.parts[index], engine);
  INGOT_ASSIGN(StepResult result, runApart(scheduled, {.drafts = true, .model = false}));
  scheduled.edits.clear();
  scheduled.copies.clear();
  for (size_t index = 0; index < scheduled.parts.size(); ++index) {
    size_t rows = scheduled.parts[index].tokens.size();
    if (rows > 1)
      std::ranges::copy(result.drafted.first(rows),
                        jobOf(scheduled.sequences[index]).roundTokens.begin());
    result.drafted = result.drafted.subspan(rows);
  }
  return &scheduled;
}

Status Batcher::queueModel(ScheduledStep &scheduled, Stages stages) {
  SequenceStep &first = scheduled.parts.front();
  if (first.takesPick || first.drafts > 0)
    first.endTokens = jobOf(scheduled.sequences.front()).request.endTokens;
  engine.copyStates(scheduled.copies);
  Status status =
      engine.queue(scheduled.parts, scheduled.edits,
                   {.useGraph = useGraph, .kernels = scheduled.kernels, .stages = stages});
  if (!engine.skipsEndTokens())
    first.endTokens = {};
  return status;
}

Status Batcher::queueRest(ScheduledStep &scheduled, std::optional<Stages> unqueued) {
  std::vector<FilteredPart> filtered;
  for (size_t index = 0; index < scheduled.parts.size(); ++index) {
    SequenceStep &part = scheduled.parts[index];
    if (part.isDropped)
      continue;
    Job &job = jobOf(scheduled.sequences[index]);
    job.offerDraw(part, engine);
    if (part.sampler && (job.isFiltered() || (part.drafts > 0 && job.heedsDrafts())))
      filtered.push_back({&job, index, part});
  }

  // However this ends, it waits for that thread.
  std::future<void> masking;
  if (!filtered.empty())
    masking = std::async(onThreadIfAny, maskAll, std::span(filtered), std::cref(engine));
  if (unqueued)
    INGOT_TRY(queueModel(scheduled, *unqueued));
  if (masking.valid())
    masking.get();
  for (const FilteredPart &masked : filtered)
    scheduled.parts[masked.index] = masked.part;
  return engine.queueResults(scheduled.parts);
}

Status Batcher::runStep() {
  auto start = std::chrono::steady_clock::now();
  ScheduledStep *begun = std::exchange(queued, nullptr);
  std::optional<Stages> unqueued;
  if (!begun) {
    INGOT_ASSIGN(begun, plan(unqueued.emplace()));
  }
  ScheduledStep &scheduled = *begun;
  INGOT_TRY(queueRest(scheduled, unqueued));
  bool goesAhead =
      queuesAhead && engine.canQueueAhead() && !drafting.isWanted(scheduler.runningSequences());
  ScheduledStep *next = goesAhead ? scheduler.planAhead() : nullptr;
  if (next)
    INGOT_TRY(queueModel(*next, {.follows = next->follows}));

  INGOT_ASSIGN(StepResult result, engine.collect());
  bool isWanted = !std::ranges::all_of(scheduled.parts, &SequenceStep::isDropped);
  if (onStep && isWanted)
    onStep({engine, scheduled, result, scheduler.pagesInUse()});
  scheduler.commit();
  for (Sequence *sequence : scheduled.sequences)
    if (sequence)
      jobOf(sequence).noteStep(start);
  deliver(scheduled, result);
  queued = next;

  totals.steps += isWanted;
  totals.stepSeconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return {};
}

Status Batcher::step() {
  Status status = runStep();
  if (status || !engine.lostCache())
    return status;
  scheduler.restart();
  return {};
}

const Metrics &Batcher::metrics() {
  totals.runningRequests = scheduler.runningCount();
  totals.waitingRequests = scheduler.waitingCount();
  totals.preemptions = scheduler.totals().preemptions;
  totals.promptTokens = scheduler.totals().promptTokens;
  totals.cachedTokens = scheduler.totals().cachedTokens;
  for (size_t group = 0; const PagePool &pool : scheduler.pools()) {
    PoolMetrics &counts = totals.pools[group++];
    counts.pages = pool.size();
    counts.pagesInUse = pool.pagesInUse();
    counts.pagesCached = pool.idlePages();
  }
  return totals;
}

} // namespace ingot::batching
