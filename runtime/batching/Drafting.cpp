#include "runtime/batching/Drafting.h"

#include "runtime/speculation/Lookup.h"

#include <cmath>

namespace ingot::batching {

/// The GPUs of a tensor split work side by side, and the first has the most to do.
static std::vector<const DecoderProgram *> programsInTurn(const Engine &engine) {
  std::vector<const DecoderProgram *> programs;
  for (const auto &rank : engine.ranks())
    if (programs.empty() || !engine.joinsDrafts())
      programs.push_back(&rank->program());
  return programs;
}

Drafting::Drafting(const Engine &engine, const Speculation &speculation, bool deterministic)
    : engine(engine), speculation(speculation),
      costs(programsInTurn(engine), speculation, deterministic) {}

int64_t Drafting::chooseLength(std::span<Sequence *const> jobs) {
  int64_t count = std::ssize(jobs), mostRows = engine.capacity().roundTokens;
  if (count == 0 || count >= mostRows)
    return 0;
  int64_t tokens = 0;
  std::vector<DraftCandidate> candidates;
  for (Sequence *sequence : jobs) {
    const Job &job = jobOf(sequence);
    tokens += job.length();
    // The last token of a reply is never read.
    int64_t room = job.isDrawnOnDevice(engine) ? job.mostTokens - job.length() - 1 : 0;
    candidates.push_back({&job.acceptance, std::clamp<int64_t>(room, 0, speculation.mostTokens)});
  }
  auto costOf = [&](int64_t drafts, int64_t rows) -> double {
    if ((hasDrafter() ? count * (drafts + 1) : rows) > mostRows)
      return INFINITY;
    RoundCosts::Round round = {count, tokens / count, drafts, rows};
    return engine.device().info().simulated ? RoundCosts::nominal(round) : costs.estimate(round);
  };
  // This spares the lookups of a step that would not use them.
  int64_t length = chooseDraftLength(candidates, costOf);
  for (int64_t index = 0; length > 0 && index < count; ++index) {
    Job &job = jobOf(jobs[index]);
    int64_t &most = candidates[index].mostTokens;
    job.roundTokens.assign(1, job.tokens.back());
    if (hasDrafter())
      job.roundTokens.resize(1 + most);
    else if (most > 0)
      lookUpDraft(job.tokens, most, job.roundTokens);
    most = std::ssize(job.roundTokens) - 1;
  }
  return length == 0 || hasDrafter() ? length : chooseDraftLength(candidates, costOf);
}

bool Drafting::addDrafts(Scheduler &scheduler, const ScheduledStep &step) {
  int64_t length = speculation && scheduler.mayDraft() ? chooseLength(step.sequences) : 0;
  bool isRound = false;
  for (size_t index = 0; length > 0 && index < step.parts.size(); ++index) {
    std::vector<uint32_t> &tokens = jobOf(step.sequences[index]).roundTokens;
    tokens.resize(std::min<size_t>(tokens.size(), 1 + length));
    isRound |= tokens.size() > 1 && scheduler.addDraft(index, tokens);
  }
  return isRound;
}

} // namespace ingot::batching
