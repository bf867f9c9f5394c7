// Times prefill and decode on a GPU, or counts their work on the simulator.
#pragma once

#include "runtime/bench/Counts.h"

namespace ingot {

/// Reading a prompt of `tokens`, or decoding as many one at a time, after `depth` cached tokens.
struct BenchmarkCase {
  bool isPrompt = false;
  int64_t tokens = 0;
  int64_t depth = 0;
  /// That many decode together. A prompt is always alone.
  int64_t sequences = 1;
  /// With drafts of this length, it decodes in as many rounds as `tokens` need if all are right.
  int64_t drafts = 0;

  int64_t rounds() const { return (tokens + drafts) / (drafts + 1); }
  /// The most tokens that a sequence reaches.
  int64_t length() const { return depth + rounds() * (drafts + 1); }
  /// As in llama-bench: "pp512", "tg128 @ d1024"; "tg128 x16" for 16 sequences, and "tg128+3" with
  /// drafts.
  std::string name() const;
};

struct BenchmarkSettings {
  int64_t stepTokens = 512;
  int64_t repetitions = 5;
  bool useGraph = true;
  PageOrder pageOrder = PageOrder::Ascending;
  /// On the simulator: count a sample of the work, and scale it. The engine needs no weights then.
  bool sample = false;
};

/// One kernel's totals over a run of a case.
struct KernelProfile {
  const schema::KernelT *kernel = nullptr;
  int64_t launches = 0;
  /// On a GPU. From a run of its own with plain launches, so the sum may exceed a timed run.
  double seconds = 0;
  /// On the simulator.
  Counts counts;
  /// The launches in which workgroups hand their results to another.
  int64_t meetings = 0;
  /// Of the launch with the most issue cycles.
  sim::Costs largest;
  /// The least clock cycles that the card needs to issue the launches' instructions.
  double issueTime = 0;
  /// The least that the launches bring in from memory; what they read again is taken to be cached.
  double memoryBytes = 0;
  double multiplyAdds = 0;
  /// By the simulator's event model, without the fixed cost of a launch.
  double modelledSeconds = 0;
  /// The parts of that in which the average wave waits.
  sim::Waits waitSeconds;
};

struct BenchmarkResult {
  BenchmarkCase test;
  /// Of each timed run, in ascending order. Empty on the simulator.
  std::vector<double> tokensPerSecond;
  std::vector<double> seconds;
  /// Of a run with drafts. A sample has none, since it computes no tokens.
  int64_t draftTokens = 0;
  int64_t acceptedTokens = 0;
  /// The plain steps that a service on a GPU would expect a round to cost.
  double expectedSteps = 0;
  /// The least that a run must read: in each step, the linear layers' weights, the live cache
  /// and the recurrent state.
  double bytes = 0;
  /// Whether every step was replayed as a graph.
  bool replayedGraphs = true;
  /// Of the linear layers in a run; a multiply-add is two. Attention's are not counted.
  double floatOperations = 0;
  double int8Operations = 0;
  /// In the order of their first launch.
  std::vector<KernelProfile> kernels;

  double medianTokensPerSecond() const;
  double medianSeconds() const;
};

/// Fails if a case does not fit the context or the mask. It has no room for rounds yet.
Result<Capacity> benchmarkCapacity(const schema::DecoderT &decoder,
                                   std::span<const BenchmarkCase> cases, int64_t stepTokens);

/// The tokens are random, but for those of rounds.
Result<std::vector<BenchmarkResult>> runBenchmark(Engine &engine,
                                                  std::span<const BenchmarkCase> cases,
                                                  const BenchmarkSettings &settings);

} // namespace ingot
