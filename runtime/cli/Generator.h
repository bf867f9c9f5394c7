// Reads prompts and generates what follows them, for `ingot run`.
#pragma once

#include "runtime/cli/Commands.h"
#include "runtime/cli/StatsFile.h"
#include "runtime/engine/SequenceRunner.h"
#include "runtime/sampling/Sampler.h"
#include "runtime/scheduler/PromptCutter.h"
#include "text/Tokenizer.h"

#include <chrono>

namespace ingot::cli {

/// Ctrl-C, where a Keyboard takes it, ends the reading or the reply after the current step.
class Generator {
public:
  /// `stats` may be null. The arguments must outlive the generator.
  Generator(Engine &engine, const RunOptions &options, int64_t stepTokens,
            std::span<const uint32_t> endTokens, StatsFile *stats);

  /// Runs the prompt, but for a start that is already cached. Every row of logits that is computed
  /// goes to `logitsFile`, unless that is null. Only tokens are compared with the cache, so every
  /// prompt must have the same images.
  Status read(std::span<const uint32_t> prompt, const PromptCutter &cutter, OutputFile *logitsFile);

  /// Continues the prompt until an end token, -n, or the end of the context or the pool.
  Status generate(const std::function<Status(uint32_t token, bool isEnd)> &emit);

  /// The longest sequence that both the context and the pools hold.
  int64_t mostTokens() const;
  /// Of the last prompt and its reply.
  std::string describeSpeed() const;

private:
  struct Pace {
    int64_t tokens = 0;
    std::chrono::duration<double> time{};
  };

  /// Returns the last `logitRows` rows of logits. If `picks`, it also sets `nextToken`.
  Result<std::span<const float>> step(std::span<const uint32_t> tokens, std::span<const Span> spans,
                                      int64_t logitRows, bool picks);

  Engine &engine;
  const RunOptions &options;
  /// The most that a step can have.
  int64_t stepTokens;
  std::span<const uint32_t> endTokens;
  StatsFile *stats;
  SequenceRunner runner;
  SamplingOptions sampling;
  /// That of the next reply.
  std::optional<uint64_t> seed;
  std::optional<Sampler> sampler;
  uint32_t nextToken = 0;
  Pace reading;
  /// The first token of a reply comes of reading the prompt, and is not counted.
  Pace writing;
  int64_t replyTokens = 0;
};

/// Prints the reply as it is generated, and returns it.
Result<std::string> printReply(Generator &generator, const Tokenizer &tokenizer, bool startsText);

} // namespace ingot::cli
