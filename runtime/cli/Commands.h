// The subcommands of `ingot`, and their options once parsed.
#pragma once

#include "runtime/driver/Cluster.h"
#include "runtime/driver/DeviceChoice.h"
#include "runtime/kv_cache/PagePool.h"
#include "runtime/sampling/ModelSampling.h"
#include "runtime/scheduler/Span.h"
#include "runtime/speculation/SpeculationOptions.h"

#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

/// What every command that runs a model takes.
struct ModelOptions {
  std::string artifact;
  driver::DeviceRequest device;
  bool noGraph = false;
  /// By default shuffled on the simulator, and ascending on a GPU.
  std::optional<PageOrder> pageOrder;
  /// For the compiler, when `artifact` names a model.
  std::vector<std::string> compileFlags;
  /// For the compiler too, and for the server of any encoder. Empty if it was not given.
  std::string pooling;
  /// Whether a model is compiled without the tuning of this machine.
  bool noTuning = false;
  SpeculationOptions speculation;
  /// Set under an MPI launcher.
  driver::Cluster *cluster = nullptr;
};

struct RunOptions : ModelOptions {
  /// At most one of these three; with none, the run is an interactive chat.
  std::optional<std::string> prompt;
  std::optional<std::string> promptFile;
  std::optional<std::vector<uint32_t>> tokens;

  bool chat = false;
  std::optional<std::string> systemPrompt;
  std::vector<Span> spans;
  std::vector<std::string> imageFiles;
  /// Negative for no limit.
  int64_t newTokens = -1;
  SamplingChoices sampling;
  std::optional<uint64_t> seed;
  bool ignoreEnd = false;
  int64_t stepTokens = 512;
  std::optional<int64_t> poolTokens;
  std::optional<std::string> logitsFile;
  std::optional<std::string> statsFile;
};

/// Unless --spec-draft-n-max is given.
inline constexpr int64_t benchedDraftTokens = 3;

struct BenchOptions : ModelOptions {
  std::vector<int64_t> promptTokens = {512};
  std::vector<int64_t> newTokens = {128};
  std::vector<int64_t> depths = {0};
  std::vector<int64_t> sequences = {1};
  int64_t stepTokens = 512;
  int64_t repetitions = 5;
  bool exact = false;
  bool json = false;
};

/// A chunk's second half then holds a prediction.
inline constexpr int64_t leastChunkTokens = 3;

struct PerplexityOptions : ModelOptions {
  PerplexityOptions() { speculation.type = SpeculationType::None; }

  std::optional<std::string> textFile;
  /// By default 512, or the model's context if that is shorter.
  std::optional<int64_t> chunkTokens;
  /// Negative for all.
  int64_t chunks = -1;
  int64_t stepTokens = 512;
};

struct TokenizeOptions {
  std::string model;
  /// With neither, the text is stdin.
  std::optional<std::string> text;
  std::optional<std::string> textFile;
  bool noBos = false;
  bool noParseSpecial = false;
};

struct InspectOptions {
  std::string artifact;
  bool json = false;
  std::optional<std::string> extractFolder;
};

Status run(const RunOptions &options);
Status bench(const BenchOptions &options);
Status perplexity(const PerplexityOptions &options);
Status verify(const ModelOptions &options);
Status tokenize(const TokenizeOptions &options);
Status inspect(const InspectOptions &options);

} // namespace ingot::cli
