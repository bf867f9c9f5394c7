#include "runtime/scheduler/Scheduler.h"

#include <cassert>

namespace ingot {

Scheduler::Scheduler(const schema::DecoderT &decoder, SchedulerLimits given)
    : decoder(decoder), limits(std::move(given)),
      cache(decoder, limits.poolPages, static_cast<int32_t>(limits.sequences), limits.pageOrder),
      sharing(decoder, cache, limits.sequences, limits.snapshots, limits.deterministic) {
  for (auto slot = static_cast<int32_t>(limits.sequences); slot > 0; --slot)
    freeSlots.push_back(slot - 1);
}

void Scheduler::vacate(Sequence &sequence) {
  cache.clear(*sequence.slot);
  sharing.detach(sequence);
  freeSlots.push_back(*sequence.slot);
  sequence.slot.reset();
  sequence.computed = sequence.unfollowed = 0;
}

const SequenceStep *Scheduler::dropPart(const Sequence &sequence) {
  if (!underWay)
    return nullptr;
  auto found = std::ranges::find(underWay->sequences, &sequence);
  if (found == underWay->sequences.end())
    return nullptr;
  *found = nullptr;
  SequenceStep &part = underWay->parts[found - underWay->sequences.begin()];
  part.isDropped = true;
  return &part;
}

bool Scheduler::settle(Sequence &sequence, const SequenceStep &dropped) {
  bool isKnown = dropped.end() <= sequence.length();
  // A key beyond a sequence's end does no harm, but a recurrent state cannot be wound back.
  if (decoder.state_bytes == 0 ||
      (isKnown && std::ranges::count(dropped.endTokens, sequence.tokens[dropped.position]) > 0)) {
    cache.retract(*sequence.slot, sequence.computed);
    return true;
  }
  sequence.unfollowed += underWay->follows ? 0 : dropped.end() - sequence.computed;
  sequence.computed = dropped.end();
  sequence.noteStepEnd();
  return isKnown;
}

void Scheduler::remove(Sequence &sequence) {
  if (sequence.slot) {
    std::erase(running, &sequence);
    // Its pages may go to another at once: a step that was planned later also runs later.
    const SequenceStep *dropped = dropPart(sequence);
    // Deterministic logits must not depend on which kernels an earlier reply took.
    if (sequence.keepsSlot && running.empty() && !limits.deterministic &&
        (!dropped || settle(sequence, *dropped))) {
      kept = sequence;
      isKeptLost = false;
      freeSlots.push_back(*sequence.slot);
    } else {
      vacate(sequence);
    }
  } else {
    waiting.erase(std::ranges::find(waiting, &sequence));
  }
  isPoolShort = false;
}

void Scheduler::preemptYoungest() {
  vacate(*running.back());
  waiting.push_front(running.back());
  running.pop_back();
  ++counted.preemptions;
  isPoolShort = true;
}

void Scheduler::restart() {
  while (!running.empty())
    preemptYoungest();
  sharing.clear();
  underWay = nullptr;
  isKeptLost = true;
  isPoolShort = false;
}

int64_t Scheduler::chunkAt(const Sequence &sequence, int64_t position) const {
  int64_t promptLength = sequence.cutter.promptTokens();
  int64_t budget = limits.stepTokens - promptTokensInStep;
  bool isScored = sequence.firstWanted < promptLength - 1;
  if (isScored) {
    int64_t unscored = std::max<int64_t>(sequence.firstWanted - position, 0);
    budget = std::min(budget, unscored + limits.scoredTokens - scoredTokensInStep);
  }
  if (budget <= 0)
    return 0;
  auto fitting = [&](int64_t tokens) {
    return tokens <= budget || promptTokensInStep == 0 ? tokens : 0;
  };
  if (sequence.isRepeating())
    return fitting(*std::ranges::upper_bound(sequence.stepEnds, position) - position);
  // After a preemption, generated tokens are read again as a prompt is.
  if (position >= promptLength)
    return limits.deterministic ? 1 : std::min(budget, sequence.length() - position);

  auto snapshot =
      std::ranges::upper_bound(sequence.plannedSnapshots, position, {}, &PlannedSnapshot::position);
  int64_t wanted =
      snapshot == sequence.plannedSnapshots.end() ? budget : snapshot->position - position;
  return fitting(sequence.cutter.chunkAt(position, std::min(budget, wanted)));
}

int64_t Scheduler::tokensToRun(const Sequence &sequence) const {
  if (sequence.awaitsLastToken())
    return 0;
  if (step->kernels == Kernels::InvariantDecode)
    return !sequence.isInPrompt() && sequence.round < round &&
           std::ssize(step->parts) < limits.decodeSequences;
  if (sequence.isInPrompt())
    return chunkAt(sequence, sequence.computed);
  if (step->kernels == Kernels::InvariantPrefill)
    return 0;
  return sequence.computed + 1 >= sequence.length() ? 1 : chunkAt(sequence, sequence.computed);
}

void Scheduler::append(Sequence &sequence, int64_t tokens) {
  int64_t position = sequence.computed;
  int64_t logitRows = std::clamp<int64_t>(position + tokens - sequence.firstWanted, 0, tokens);
  static constexpr uint32_t standIn = 0;
  bool takesPick = sequence.awaitsToken();
  step->parts.push_back(
      {.slot = *sequence.slot,
       .position = position,
       .tokens = {takesPick ? &standIn : &sequence.tokens[position], static_cast<size_t>(tokens)},
       .spans = sequence.cutter.spans(),
       .logitRows = logitRows,
       .takesPick = takesPick});
  step->sequences.push_back(&sequence);
  if (sequence.isInPrompt() || tokens > 1) {
    promptTokensInStep += tokens;
    if (sequence.firstWanted < sequence.cutter.promptTokens() - 1)
      scoredTokensInStep += logitRows;
  }
  if (step->kernels == Kernels::InvariantDecode)
    sequence.round = round;
}

/// A step that may run in vain must not cost a kept slot the keys that its next turn could use, and
/// a follower needs those of the tokens that it has yet to read.
static int64_t marginOf(const Sequence &sequence) {
  return std::max<int64_t>(sequence.keepsSlot && sequence.awaitsToken(), sequence.unfollowed);
}

/// It catches up at a place for a snapshot, if that spares enough steps to be worth one.
static bool mustBeFollowed(const Sequence *sequence) {
  return sequence->unfollowed >= mostUnfollowed ||
         (sequence->computed % recurrentBlockTokens == 0 &&
          sequence->unfollowed >= mostUnfollowed / 4);
}

void Scheduler::planRunning() {
  hasBacklog = false;
  // NOLINTNEXTLINE(modernize-loop-convert): preemption shortens the list.
  for (size_t index = 0; index < running.size(); ++index) {
    Sequence &sequence = *running[index];
    assert(underWay || !sequence.awaitsToken());
    int64_t tokens = tokensToRun(sequence);
    while (tokens > 0 && !cache.extend(*sequence.slot, tokens, marginOf(sequence))) {
      assert(running.size() > 1 && "a sequence does not fit the pools alone");
      preemptYoungest();
      if (!sequence.slot)
        return;
    }
    if (tokens > 0)
      append(sequence, tokens);
    int64_t settled = sequence.isInPrompt() ? sequence.length() : sequence.length() - 1;
    hasBacklog |= sequence.computed + tokens < settled;
  }
}

bool Scheduler::hasPagesFor(const Sequence &sequence, const PrefixHit &hit, int64_t tokens) const {
  // A sequence that starts without room for all its tokens would only be preempted.
  int64_t length = std::min<int64_t>(sequence.length() + 1, decoder.context_length);
  std::vector<int64_t> needed = pagesNeeded(decoder, length, std::max(tokens, limits.stepTokens));
  for (int32_t group = 0; group < std::ssize(needed); ++group)
    if (needed[group] - sharing.pagesInUse(hit, group) > pools()[group].availablePages())
      return false;
  return true;
}

/// How many of the tokens that `earlier` has computed can stand for those of `sequence`.
static int64_t reusableTokens(const Sequence &earlier, const Sequence &sequence) {
  // One that was preempted has its own steps to repeat.
  if (!sequence.keepsSlot || sequence.isRepeating())
    return 0;
  if (!sequence.cacheScope || sequence.cacheScope != earlier.cacheScope)
    return 0;
  int64_t common =
      std::ranges::mismatch(sequence.tokens, earlier.tokens).in1 - sequence.tokens.begin();
  int64_t count = std::min({common, earlier.computed, sequence.firstWanted});
  auto [own, other] = std::ranges::mismatch(sequence.cutter.spans(), earlier.cutter.spans());
  if (own != sequence.cutter.spans().end())
    count = std::min(count, own->begin);
  if (other != earlier.cutter.spans().end())
    count = std::min(count, other->begin);
  while (!sequence.cutter.mayCut(count))
    --count;
  return count;
}

bool Scheduler::resumeKept(Sequence &sequence) {
  Sequence earlier = *std::exchange(kept, std::nullopt);
  int64_t count = reusableTokens(earlier, sequence);
  if (count == 0 || !cache.truncate(*sequence.slot, count)) {
    cache.clear(*sequence.slot);
    return false;
  }
  sequence.computed = isKeptLost ? 0 : count;
  sequence.unfollowed =
      std::max<int64_t>(sequence.computed - earlier.computed + earlier.unfollowed, 0);
  if (isKeptLost)
    cache.clear(*sequence.slot);
  sequence.stepEnds.assign(earlier.stepEnds.begin(),
                           std::ranges::lower_bound(earlier.stepEnds, count));
  sequence.stepEnds.push_back(count);
  return true;
}

void Scheduler::admitWaiting() {
  while (!waiting.empty() && !freeSlots.empty() && !hasBacklog && !isPoolShort &&
         promptTokensInStep < limits.stepTokens) {
    Sequence &sequence = *waiting.front();
    PrefixHit hit = sharing.find(sequence);
    if (!running.empty() && !hasPagesFor(sequence, hit, chunkAt(sequence, hit.tokens))) {
      isPoolShort = true;
      return;
    }
    waiting.pop_front();
    running.push_back(&sequence);
    sequence.slot = freeSlots.back();
    freeSlots.pop_back();
    if (!kept || !resumeKept(sequence))
      sharing.attach(sequence, hit);
    if (!sequence.cachedTokens) {
      sequence.cachedTokens = sequence.computed;
      counted.cachedTokens += sequence.computed;
      counted.promptTokens += sequence.cutter.promptTokens();
    }

    int64_t tokens = tokensToRun(sequence);
    if (tokens > 0 && cache.extend(*sequence.slot, tokens, sequence.unfollowed))
      append(sequence, tokens);
    hasBacklog = cache.length(*sequence.slot) < sequence.length();
  }
}

void Scheduler::planDeterministic() {
  step->kernels = Kernels::InvariantDecode;
  planRunning();
  if (!step->parts.empty())
    return;
  ++round;
  step->kernels = Kernels::InvariantPrefill;
  planRunning();
  admitWaiting();
  if (!step->parts.empty())
    return;
  step->kernels = Kernels::InvariantDecode;
  planRunning();
}

ScheduledStep &Scheduler::planStep() {
  step->parts.clear();
  step->sequences.clear();
  promptTokensInStep = scoredTokensInStep = 0;
  if (limits.deterministic) {
    planDeterministic();
  } else {
    planRunning();
    admitWaiting();
  }
  step->edits = cache.takeEdits();
  step->copies = sharing.takeCopies();
  step->follows = !limits.followsLate || promptTokensInStep > 0;
  return *step;
}

ScheduledStep &Scheduler::plan() {
  assert(!underWay);
  underWay = &planStep();
  return *underWay;
}

bool Scheduler::mayDraft() const {
  return std::ranges::all_of(step->sequences, [](const Sequence *sequence) {
    return !sequence->isInPrompt() && !sequence->isRepeating() &&
           sequence->computed + 1 == sequence->length();
  });
}

bool Scheduler::addDraft(size_t part, std::span<const uint32_t> tokens) {
  Sequence &sequence = *step->sequences[part];
  int64_t drafts = std::ssize(tokens) - 1;
  // The cache already has a place for the first of them.
  if (!cache.extend(*sequence.slot, drafts, marginOf(sequence) + 1))
    return false;
  SequenceStep &own = step->parts[part];
  own.tokens = tokens;
  own.logitRows = std::ssize(tokens);
  own.drafts = drafts;
  own.judgedDrafts = std::min(drafts, sharing.tokensToSnapshot(sequence) - 1);
  std::ranges::copy(cache.takeEdits(), std::back_inserter(step->edits));
  step->follows = true;
  return true;
}

ScheduledStep Scheduler::takeUnfollowed() {
  ScheduledStep late;
  if (!step->follows && std::ranges::none_of(running, mustBeFollowed))
    return late;
  for (Sequence *sequence : running) {
    int64_t count = std::exchange(sequence->unfollowed, 0);
    if (count == 0)
      continue;
    int64_t first = sequence->computed - count;
    late.parts.push_back({.slot = *sequence->slot,
                          .position = first,
                          .tokens = std::span(sequence->tokens).subspan(first, count)});
    late.sequences.push_back(sequence);
    sharing.publish(*sequence);
  }
  std::ranges::copy(sharing.takeCopies(), std::back_inserter(step->copies));
  return late;
}

void Scheduler::keepDraft(Sequence &sequence, int64_t keptEnd) {
  // A reply may have ended before that.
  sequence.computed = std::min(keptEnd, sequence.length());
  sequence.firstWanted = sequence.computed;
  cache.retract(*sequence.slot, sequence.computed);
  sequence.noteStepEnd();
  sharing.publish(sequence);
  if (decoder.state_bytes != 0 && keptEnd > sequence.computed)
    sequence.keepsSlot = false;
}

bool Scheduler::onlyDecodesFollow() const {
  size_t ending = 0;
  for (const Sequence *sequence : running) {
    if (sequence->isInPrompt() || sequence->isRepeating() ||
        sequence->computed + 1 < sequence->length() || mustBeFollowed(sequence))
      return false;
    ending += sequence->awaitsLastToken();
  }
  bool mayAdmit = !waiting.empty() && (ending > 0 || (!freeSlots.empty() && !isPoolShort));
  return ending < running.size() && !mayAdmit;
}

bool Scheduler::makeRoomToDecode() {
  if (std::ranges::all_of(pools(), [&](const PagePool &pool) {
        return pool.availablePages() >= std::ssize(running);
      }))
    return true;
  for (const Sequence *sequence : running)
    cache.releasePassed(*sequence->slot, marginOf(*sequence));
  for (size_t group = 0; group < pools().size(); ++group) {
    int64_t needed = std::ranges::count_if(running, [&](const Sequence *sequence) {
      return !sequence->awaitsLastToken() &&
             sequence->computed % decoder.cache_groups[group]->page_tokens == 0;
    });
    if (needed > pools()[group].availablePages())
      return false;
  }
  return true;
}

ScheduledStep *Scheduler::planAhead() {
  assert(underWay == step);
  advance();
  if (!onlyDecodesFollow() || !makeRoomToDecode())
    return nullptr;
  step = &steps[step == steps.data()];
  return &planStep();
}

void Scheduler::advance() {
  for (size_t index = 0; index < underWay->parts.size(); ++index) {
    const SequenceStep &part = underWay->parts[index];
    Sequence *sequence = underWay->sequences[index];
    int64_t end = part.end() - part.drafts;
    if (part.isDropped || sequence->computed == end)
      continue;
    sequence->unfollowed += underWay->follows ? 0 : end - sequence->computed;
    sequence->computed = end;
    sharing.publish(*sequence);
    // A window lets go of most of a long chunk's pages before the next.
    if (end - part.position > 1 && cache.releasePassed(*sequence->slot))
      isPoolShort = false;
  }
}

void Scheduler::commit() {
  advance();
  // A restart could not undo these.
  for (Sequence *sequence : underWay->sequences) {
    if (!sequence)
      continue;
    sequence->noteStepEnd();
    sequence->firstWanted = std::max(sequence->firstWanted, sequence->computed);
  }
  underWay = underWay == step ? nullptr : step;
}

} // namespace ingot
