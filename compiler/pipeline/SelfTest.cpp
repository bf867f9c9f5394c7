#include "compiler/pipeline/SelfTest.h"

#include "compiler/reference/Interpreter.h"
#include "dialects/llm/Mask.h"

#include <random>

using namespace mlir;

namespace ingot {
namespace {

/// The probe's end: a chunk, then single tokens across a page boundary.
constexpr int64_t lastChunkTokens = 19;
constexpr int64_t decodedTokens = 6;
/// A longer mask term is left unexercised: the reference interpreter would take too long.
constexpr int64_t longestExercisedTerm = 4096;

struct Masks {
  /// The largest n of a term that the context can reach.
  int64_t longestTerm = 0;
  bool hasSpans = false;
  SmallVector<llm::CutRule> rules;
};

Masks surveyMasks(ModuleOp module) {
  Masks masks;
  int64_t context = llm::contextLength(module);
  module.walk([&](llm::AttentionOp attention) {
    attention.getMask().walk([&](llm::MaskAttr term) {
      if (term.getSize() < context)
        masks.longestTerm = std::max(masks.longestTerm, term.getSize());
    });
    masks.hasSpans |= attention.getMask().contains(llm::MaskKind::Spans);
    llvm::append_range(masks.rules, llm::cutRules(attention));
  });
  return masks;
}

/// For a place outside spans.
bool mayCut(const Masks &masks, int64_t position) {
  return llvm::all_of(masks.rules, [&](const llm::CutRule &rule) {
    return rule.outsideSpans || (rule.atLeast && position >= *rule.atLeast) ||
           llvm::any_of(rule.multiplesOf, [&](int64_t size) { return position % size == 0; });
  });
}

/// Chooses the probe's length, span and steps.
schema::SelfTestT planProbe(const Masks &masks, int64_t context, int64_t vocabulary) {
  // A term that hides a tenth of the keys shows clearly.
  int64_t term = masks.longestTerm <= longestExercisedTerm ? masks.longestTerm : 0;
  int64_t lastBoundary =
      llvm::alignTo(std::max(term + term / 8, 2 * llm::pageTokens), llm::pageTokens);
  int64_t length = std::min(context, lastBoundary + decodedTokens / 2);

  schema::SelfTestT test;
  std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed): artifacts are reproducible.
  for (int64_t position = 0; position < length; ++position)
    test.tokens.push_back(random() % vocabulary);

  int64_t prompt = std::max<int64_t>(1, length - decodedTokens);
  for (int64_t position = prompt; position < length; ++position)
    if (!mayCut(masks, position))
      prompt = position + 1;
  int64_t cut = std::max<int64_t>(0, prompt - lastChunkTokens);
  if (masks.hasSpans && prompt - cut > 4)
    test.spans.emplace_back(cut + 2, prompt - 2);
  while (cut > 0 && !mayCut(masks, cut))
    --cut;
  if (cut > 0)
    test.prefill_chunks.push_back(cut);
  test.prefill_chunks.push_back(prompt - cut);
  return test;
}

/// The largest error that rounding alone gives a row. The reference rounds the cache too, but an
/// element near a boundary may round the other way, which costs more the coarser the format is.
float toleranceOf(ModuleOp module, const CompileOptions &options) {
  float tolerance = options.activations == "int8"   ? 0.08f
                    : options.activations == "bf16" ? 0.05f
                                                    : 0.015f;
  module.walk([&](llm::CacheOp cache) {
    for (llm::CacheFormat format : {cache.getType().getK(), cache.getType().getV()})
      if (format != llm::CacheFormat::F16)
        tolerance = std::max(tolerance, 0.08f);
  });
  return tolerance;
}

} // namespace

Result<schema::SelfTestT> writeSelfTest(ModuleOp module, const Weights &weights,
                                        const CompileOptions &options, artifact::Writer &writer) {
  int64_t vocabulary = llm::maxWidth;
  module.walk([&](llm::EmbeddingOp embedding) {
    vocabulary = std::min(vocabulary, embedding.getTable().getType().getShape()[0]);
  });
  schema::SelfTestT test = planProbe(surveyMasks(module), llm::contextLength(module), vocabulary);
  test.tolerance = toleranceOf(module, options);

  reference::Request request = {.tokens = test.tokens, .roundCache = true};
  for (const schema::Span &span : test.spans)
    request.spans.push_back({span.begin(), span.end()});
  INGOT_ASSIGN(reference::Response response, reference::interpret(module, weights, request));

  auto store = [&](const reference::Rows &rows) {
    return writer.addBlob(std::as_bytes(std::span(rows.values))).map([](const schema::Blob &blob) {
      return std::make_unique<schema::Blob>(blob);
    });
  };
  for (const reference::Checkpoint &checkpoint : response.checkpoints) {
    auto &stored = test.checkpoints.emplace_back(std::make_unique<schema::ReferenceValuesT>());
    stored->name = checkpoint.name;
    INGOT_ASSIGN(stored->values, store(checkpoint.value));
  }
  INGOT_ASSIGN(test.logits, store(response.logits));
  return test;
}

} // namespace ingot
