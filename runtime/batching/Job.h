// An accepted request, from its check to its last token.
#pragma once

#include "runtime/batching/Service.h"
#include "runtime/batching/ServiceLimits.h"
#include "runtime/engine/Engine.h"
#include "runtime/speculation/DraftDraws.h"
#include "runtime/speculation/DraftLength.h"

#include <chrono>

namespace ingot::batching {

class Job : public Sequence {
public:
  using Clock = std::chrono::steady_clock;

  /// It touches nothing shared, so any thread may call it. `limits` must outlive the job.
  static tl::expected<std::unique_ptr<Job>, Refusal> create(Request request,
                                                            const ServiceLimits &limits);
  Job(Request request, PromptCutter cutter, const ServiceLimits &limits);

  /// Leaves the part's draw to the device, unless there is none or it needs the logits on the host.
  void offerDraw(SequenceStep &part, const Engine &engine) const;
  bool isDrawnOnDevice(const Engine &engine) const;
  bool isFiltered() const { return request.filter && request.filter->isActive(); }
  /// Whether the draws of a draft's rows depend on its tokens.
  bool heedsDrafts() const { return request.filter || sampler.isPenalized(); }
  /// Gives the part its mask, or else takes the draw back, and does the same for its draft's rows.
  /// Different jobs may do this at once.
  void shapeDraws(SequenceStep &part, const Engine &engine);

  /// Call it once a step of this job has run, before the results are taken.
  void noteStep(Clock::time_point start);
  /// Each takes the result for one position, in order, and does nothing once the job has ended.
  void takePick(const sampling::Pick &pick, const sampling::TokenScores *scores,
                bool isInsideRound);
  /// Returns whether a token was picked from the logits.
  bool takeLogits(int64_t position, std::span<const float> logits);

  /// Once it has the tokens of a round in which it had `drafts`.
  void noteRound(int64_t drafts, int64_t accepted, bool wasRefused);

  void end(FinishReason reason, std::string error = {});
  bool hasEnded() const { return ended; }
  Outcome outcome() const;
  int64_t generatedTokens() const { return length() - cutter.promptTokens(); }

  RequestId id = 0;
  /// Without its prompt and spans.
  Request request;
  /// The rows of its latest round: its last token, and the draft.
  std::vector<uint32_t> roundTokens;
  Acceptance acceptance;

private:
  bool checkRow(int64_t position, int64_t nonFinite);
  void report(TokenEvent event, std::span<const float> logits);
  void append(TokenEvent event, std::span<const float> logits);

  const ServiceLimits &limits;
  Sampler sampler;
  TokenMask mask;
  DraftDraws draftDraws;
  int64_t draftTokens = 0;
  int64_t acceptedTokens = 0;
  int64_t maxTokens;
  bool ended = false;
  Outcome ending;
  std::optional<Clock::time_point> firstStepStart;
  std::optional<Clock::time_point> promptEnd;
};

/// Every sequence that a batcher gives its scheduler is a job.
inline Job &jobOf(Sequence *sequence) { return *static_cast<Job *>(sequence); }

} // namespace ingot::batching
