// Makes the requests of `ingot run`, and shows what comes of them.
#pragma once

#include "runtime/cli/LocalService.h"
#include "runtime/cli/StatsFile.h"
#include "support/Progress.h"
#include "text/Tokenizer.h"

namespace ingot::cli {

struct PrintedReply {
  std::string text;
  /// The line with the tokens that were read and written, and their rates.
  std::string speed;
};

/// Ctrl-C, where a Keyboard takes it, ends the reading or the reply after the current step.
class ReplyPrinter {
public:
  /// The prompt's logits go to `logitsFile`, unless it is null. All must outlive the printer.
  ReplyPrinter(artifact::Reader &artifact, const RunOptions &options, OutputFile *logitsFile)
      : artifact(artifact), options(options), logitsFile(logitsFile), seed(options.seed) {}

  Status load(const Capacity &capacity);
  /// The longest sequence that both the context and the pools hold.
  int64_t longestSequence() const { return service->longestSequence(); }

  /// Prints the reply as it is generated, with no line end: as text, or else as ids.
  Result<PrintedReply> answer(std::vector<uint32_t> prompt, std::span<const Span> spans,
                              const Tokenizer *tokenizer, bool startsText);
  Status commitStats() { return stats ? stats->commit() : Status(); }

private:
  batching::Request makeRequest(std::vector<uint32_t> prompt, std::span<const Span> spans);
  Status record(const batching::StepReport &step);
  /// Keeps the first failure of a callback, and returns whether the request should go on.
  bool goesOnAfter(Status status, bool mayInterrupt = true);
  void noteEarlyEnd(const batching::Outcome &outcome) const;

  artifact::Reader &artifact;
  const RunOptions &options;
  OutputFile *logitsFile;
  /// That of the next reply.
  std::optional<uint64_t> seed;
  Placement placement;
  std::optional<StatsFile> stats;
  std::optional<Progress> repeating;
  Status written;
  /// Last, so that its thread ends first.
  LocalService service;
};

} // namespace ingot::cli
