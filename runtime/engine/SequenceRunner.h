// Feeds one sequence through an engine, and looks after its pages.
#pragma once

#include "runtime/engine/Engine.h"

namespace ingot {

class SequenceRunner {
public:
  /// `engine` must outlive the runner, and run nothing else.
  SequenceRunner(Engine &engine, PageOrder order);

  /// The tokens whose keys are cached.
  std::span<const uint32_t> tokens() const { return cached; }
  int64_t length() const { return std::ssize(cached); }
  std::vector<int64_t> pagesInUse() const { return cache.pagesInUse(); }

  /// Takes the pages for the next step's `tokens` ahead of it; false if the pools have too few.
  bool reserve(int64_t tokens);

  /// Appends `tokens` in one step, with logits for the last `logitRows` of them. With a `sampler`,
  /// the device picks a token from the one row instead. The spans' images must live for as long as
  /// their tokens are cached.
  Result<StepResult> step(std::span<const uint32_t> tokens, std::span<const Span> spans,
                          int64_t logitRows, const StepOptions &options,
                          const Sampler *sampler = nullptr);

  /// Keeps the first `length` tokens, or none if a window has let go of keys that they need, or
  /// the model is recurrent.
  void rewind(int64_t length);

private:
  struct PastStep {
    int64_t position = 0;
    std::vector<Span> spans;
    Kernels kernels = Kernels::Fastest;
  };

  /// Fills the cache anew in the same steps, which give the same bits.
  Status recompute();

  Engine *engine;
  KvCache cache;
  std::vector<uint32_t> cached;
  std::vector<PastStep> history;
};

} // namespace ingot
