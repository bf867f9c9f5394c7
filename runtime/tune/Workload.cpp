#include "runtime/tune/Workload.h"

#include "runtime/scheduler/PromptCutter.h"

namespace ingot::tune {
namespace {

/// The cached tokens of a batch in all. More would leave no room beside a large model.
constexpr int64_t mostBatchTokens = 32768;

bool isAllowed(const schema::DecoderT &decoder, const BenchmarkCase &step) {
  Result<PromptCutter> cutter = PromptCutter::create(decoder, step.depth + step.tokens);
  return cutter && cutter->mayCut(step.depth);
}

void addIfNew(Workload &workload, const BenchmarkCase &step) {
  if (std::ranges::count(workload, nameOfStep(step), nameOfStep) == 0)
    workload.push_back(step);
}

Workload listSteps(const WorkloadSizes &sizes, int64_t context) {
  Workload steps;
  auto addAtEachDepth = [&](BenchmarkCase step) {
    for (int64_t depth : sizes.depths) {
      step.depth = std::min(depth, context - step.tokens);
      if (step.sequences > 1)
        step.depth = std::min(step.depth, mostBatchTokens / step.sequences);
      steps.push_back(step);
    }
  };
  for (int64_t sequences : sizes.sequences)
    addAtEachDepth({.tokens = 1, .sequences = sequences});
  for (int64_t tokens : sizes.promptTokens)
    if (tokens > 0)
      addAtEachDepth({.isPrompt = true, .tokens = std::min(tokens, context)});
  // Batches take the most memory and matter to the fewest, so they get what is left.
  std::ranges::sort(steps, {}, [](const BenchmarkCase &step) {
    return std::tuple(step.sequences, step.tokens, step.depth);
  });
  return steps;
}

const schema::VariantT &variantOf(const DecoderProgram &program, const BenchmarkCase &step) {
  StepShape shape{.tokens = step.tokens * step.sequences,
                  .sequences = step.sequences,
                  .outputs = step.sequences,
                  .sequenceTokens = step.tokens};
  CacheShape cache{.poolPages = std::vector<int64_t>(program.pageBytes.size())};
  return program.selectVariant(shape, cache, Kernels::Fastest);
}

} // namespace

Result<Workload> chooseWorkload(const DecoderProgram &program, const WorkloadSizes &sizes,
                                uint64_t spareBytes) {
  const schema::DecoderT &decoder = *program.decoder;
  Workload workload;
  auto fits = [&](const BenchmarkCase &step) {
    Workload larger = workload;
    larger.push_back(step);
    Result<MemoryPlan> plan = planMemory(program, capacityFor(decoder, larger));
    return plan && plan->totalBytes() - plan->weights - plan->imageWeights <= spareBytes;
  };
  for (BenchmarkCase step : listSteps(sizes, decoder.context_length)) {
    while (step.depth > 0 && !fits(step))
      step.depth /= 2;
    if (isAllowed(decoder, step) && fits(step))
      addIfNew(workload, step);
  }
  if (workload.empty())
    return fail("no step fits the model's mask and the {} that its weights leave free",
                formatBytes(spareBytes));
  return workload;
}

Capacity capacityFor(const schema::DecoderT &decoder, const Workload &workload) {
  Capacity capacity;
  capacity.poolPages.resize(decoder.cache_groups.size());
  for (const BenchmarkCase &step : workload) {
    capacity.tokens = std::max(capacity.tokens, step.tokens * step.sequences);
    capacity.sequences = std::max(capacity.sequences, step.sequences);
    capacity.outputs =
        std::max(capacity.outputs, std::min(step.tokens, checkedRows) * step.sequences);
    std::vector<int64_t> pages = pagesNeeded(decoder, step.depth + step.tokens, step.tokens);
    for (size_t group = 0; group < pages.size(); ++group)
      capacity.poolPages[group] =
          std::max(capacity.poolPages[group], pages[group] * step.sequences);
  }
  return capacity;
}

Workload shorten(const DecoderProgram &program, const Workload &workload) {
  // A tile of tokens, and enough pages to be split.
  constexpr int64_t fewestRows = 16, deepest = 1024;
  Workload shorter;
  for (BenchmarkCase step : workload) {
    const schema::VariantT &variant = variantOf(program, step);
    BenchmarkCase next = step;
    for (BenchmarkCase other : workload)
      if (&variantOf(program, other) == &variant)
        next.depth = std::max(next.depth, other.depth);
    next.depth = std::min(
        {next.depth, deepest / step.sequences, program.decoder->context_length - step.tokens});
    for (int64_t &rows = step.isPrompt ? next.tokens : next.sequences;
         &variantOf(program, next) == &variant && isAllowed(*program.decoder, next); --rows) {
      step = next;
      if (rows <= fewestRows)
        break;
    }
    addIfNew(shorter, step);
  }
  return shorter;
}

std::string nameOfStep(const BenchmarkCase &step) {
  std::string kind = step.isPrompt         ? fmt::format("prompt {}", step.tokens)
                     : step.sequences == 1 ? "decode"
                                           : fmt::format("decode x{}", step.sequences);
  return fmt::format("{} @ d{}", kind, step.depth);
}

} // namespace ingot::tune
