#include "compiler/output/SelfTest.h"

#include "artifact/CutRules.h"
#include "compiler/data/DeclaredWeights.h"
#include "compiler/pipeline/Diagnostics.h"
#include "compiler/reference/Interpreter.h"
#include "dialects/llm/Mask.h"
#include "support/RelativeError.h"

#include <random>
#include <set>

using namespace mlir;

namespace ingot {
namespace {

/// The probe's end: a chunk, then single tokens across a page boundary.
constexpr int64_t lastChunkTokens = 19;
constexpr int64_t decodedTokens = 6;
/// Rows of logits are large, so only those of the last tokens are kept.
constexpr int64_t comparedLogitRows = 32;
/// A longer mask term is left unexercised: the reference interpreter would take too long.
constexpr int64_t longestExercisedTerm = 4096;

/// What rounding costs depends on the model: a layer that makes outliers loses several percent to
/// int8. So a tolerance is this multiple of the most that the interpreter loses when it imitates
/// the kernels.
constexpr float margin = 2.5F;
constexpr uint32_t imitations = 4;
/// For what it does not imitate, such as the order of sums and the GPU's exponential.
constexpr float leastTolerance = 0.01F;

struct Masks {
  /// The largest n of a term that the context can reach.
  int64_t longestTerm = 0;
  std::set<std::string> unexercised;
};

Masks surveyMasks(ModuleOp module) {
  Masks masks;
  int64_t context = llm::contextLength(module);
  module.lookupSymbol(llm::decoderName)->walk([&](llm::AttentionOp attention) {
    attention.getMask().walk([&](llm::MaskAttr term) {
      if (term.getSize() < context && term.getSize() > longestExercisedTerm)
        masks.unexercised.insert(term.str());
      else if (term.getSize() < context)
        masks.longestTerm = std::max(masks.longestTerm, term.getSize());
    });
  });
  return masks;
}

/// Chooses the probe's length, span and steps.
schema::SelfTestT planProbe(const Masks &masks, const schema::DecoderT &decoder) {
  // A term that hides a tenth of the keys shows clearly.
  int64_t term = masks.longestTerm;
  int64_t lastBoundary =
      llvm::alignTo(std::max(term + term / 8, 2 * llm::pageTokens), llm::pageTokens);
  int64_t length = std::min<int64_t>(decoder.context_length, lastBoundary + decodedTokens / 2);

  schema::SelfTestT test;
  std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed): artifacts are reproducible.
  for (int64_t position = 0; position < length; ++position)
    test.tokens.push_back(random() % decoder.vocabulary_size);

  int64_t prompt = std::max<int64_t>(1, length - decodedTokens);
  for (int64_t position = prompt; position < length; ++position)
    if (!artifact::allowsCut(decoder, position))
      prompt = position + 1;
  int64_t cut = std::max<int64_t>(0, prompt - lastChunkTokens);
  if (decoder.has_spans && prompt - cut > 4)
    test.spans.emplace_back(cut + 2, prompt - 2);
  while (cut > 0 && !artifact::allowsCut(decoder, cut))
    --cut;
  if (cut > 0)
    test.prefill_chunks.push_back(cut);
  test.prefill_chunks.push_back(prompt - cut);
  return test;
}

/// The squared cosine of the angle between two errors.
double alignment(std::span<const float> first, std::span<const float> second,
                 std::span<const float> exact) {
  double product = 0, firstSquares = 0, secondSquares = 0;
  for (size_t index = 0; index < exact.size(); ++index) {
    double one = first[index] - exact[index], other = second[index] - exact[index];
    product += one * other;
    firstSquares += one * one;
    secondSquares += other * other;
  }
  return product == 0 ? 0 : product * product / (firstSquares * secondSquares);
}

/// An error that is spread over many directions has much the same size each time. One that lies in
/// a single direction, as where one neuron makes a huge activation, may by chance be small in every
/// imitation. So the margin doubles for a row in which two imitations err along one line.
Status widen(float &tolerance, std::string_view name, const reference::Rows &first,
             const reference::Rows &second, const reference::Rows &exact) {
  for (int64_t row = 0; row < exact.count; ++row) {
    double error =
        std::max(relativeError(first[row], exact[row]), relativeError(second[row], exact[row]));
    if (!std::isfinite(error))
      return fail("--self-test: the reference's {} is not finite", name);
    double allowed = margin * (1 + alignment(first[row], second[row], exact[row])) * error;
    tolerance = std::max({tolerance, leastTolerance, static_cast<float>(allowed)});
  }
  return {};
}

/// `request` is the one that gave `exact`.
Status setTolerances(schema::SelfTestT &test, ModuleOp module, const Weights &weights,
                     reference::Request request, const reference::Response &exact,
                     const CompileOptions &options) {
  auto activations = llvm::StringSwitch<reference::ActivationRounding>(
                         llm::nameOfActivations(llm::activationsOf(module)))
                         .Case("int8", reference::ActivationRounding::Int8)
                         .Case("bf16", reference::ActivationRounding::BF16)
                         .Default(reference::ActivationRounding::F16);
  // One reference serves all targets, whichever kind of fp8 they have.
  bool hasFnuz = llvm::any_of(options.targets, [](auto *target) { return target->fp8IsFnuz; });
  auto imitate = [&](uint32_t sample) {
    request.imitation = reference::Imitation{.exact = &exact,
                                             .activations = activations,
                                             .byteScores = options.byteScores,
                                             .sample = sample,
                                             .margin = margin};
    request.fp8Flavour =
        hasFnuz && sample % 2 == 1 ? reference::Fp8Flavour::Fnuz : reference::Fp8Flavour::Ocp;
    return reference::interpret(module, weights, request);
  };
  INGOT_ASSIGN(reference::Response previous, imitate(0));
  for (uint32_t sample = 1; sample < imitations; ++sample) {
    INGOT_ASSIGN(reference::Response next, imitate(sample));
    for (auto [stored, first, second, expected] : llvm::zip_equal(
             test.checkpoints, previous.checkpoints, next.checkpoints, exact.checkpoints))
      INGOT_TRY(widen(stored->tolerance, expected.name, first.value, second.value, expected.value));
    INGOT_TRY(widen(test.tolerance, "logits", previous.logits, next.logits, exact.logits));
    if (test.draft)
      INGOT_TRY(widen(test.draft->tolerance, "drafter's logits", previous.draftLogits,
                      next.draftLogits, exact.draftLogits));
    previous = std::move(next);
  }
  return {};
}

} // namespace

Result<schema::SelfTestT> writeSelfTest(ModuleOp module, const schema::DecoderT &decoder,
                                        const CompileOptions &options, artifact::Writer &writer) {
  Weights weights;
  INGOT_TRY(
      collectErrors(*module.getContext(), [&] { return addDeclaredWeights(module, weights); }));
  Masks masks = surveyMasks(module);
  for (const std::string &term : masks.unexercised)
    fmt::print(stderr, "ingot: warning: the self-test's probe is too short for {} to hide a key\n",
               term);
  schema::SelfTestT test = planProbe(masks, decoder);
  reference::Request request = {
      .tokens = test.tokens,
      .roundCache = true,
      .firstOutput = std::max<int64_t>(0, std::ssize(test.tokens) - comparedLogitRows)};
  for (const schema::Span &span : test.spans)
    request.spans.push_back({span.begin(), span.end()});
  int64_t prompt = llvm::sum_of(test.prefill_chunks), decoded = std::ssize(test.tokens) - prompt;
  // A draft needs a position of its own.
  if (decoder.drafter && decoded > 1)
    request.draft = {prompt, std::min<int64_t>(decoded - 1, decoder.drafter->most_tokens + 1)};
  INGOT_ASSIGN(reference::Response exact, reference::interpret(module, weights, request));

  auto store = [&](const reference::Rows &rows) {
    return writer.addBlob(std::as_bytes(std::span(rows.values))).map([](const schema::Blob &blob) {
      return std::make_unique<schema::Blob>(blob);
    });
  };
  for (const reference::Checkpoint &checkpoint : exact.checkpoints) {
    auto &stored = test.checkpoints.emplace_back(std::make_unique<schema::ReferenceValuesT>());
    stored->name = checkpoint.name;
    INGOT_ASSIGN(stored->values, store(checkpoint.value));
  }
  INGOT_ASSIGN(test.logits, store(exact.logits));
  if (request.draft) {
    test.draft = std::make_unique<schema::ReferenceValuesT>();
    test.draft->name = "drafter";
    INGOT_ASSIGN(test.draft->values, store(exact.draftLogits));
  }
  INGOT_TRY(setTolerances(test, module, weights, request, exact, options));
  return test;
}

} // namespace ingot
