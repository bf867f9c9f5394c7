#include "compiler/reference/Interpreter.h"

#include "compiler/reference/Evaluation.h"
#include "support/Progress.h"

using namespace mlir;

namespace ingot::reference {
namespace {

/// Whether all that `reader` does is to prepare the input of linear layers. In a small step, the
/// kernel that computes a value also rounds it for them, before a checkpoint can replace it.
bool isRoundedEarly(Operation *reader) {
  if (isa<llm::LinearOp>(reader))
    return true;
  return isa<llm::RmsNormOp, llm::HadamardOp, llm::OutputRowsOp, llm::ReshapeOp>(reader) &&
         llvm::all_of(reader->getUsers(), isRoundedEarly);
}

class Interpreter : Evaluation {
public:
  Interpreter(const Weights &weights, const Request &request, uint64_t opCount)
      : Evaluation(weights, request), progress("computing the reference", opCount) {}

  Result<Response> run(func::FuncOp decoder) {
    INGOT_TRY(runFunction(decoder));
    response.logits = get<Rows>(decoder.front().back().getOperand(0));
    if (request.draft)
      INGOT_TRY(runDrafter(decoder->getParentOfType<ModuleOp>(), *request.draft));
    return std::move(response);
  }

private:
  Status runFunction(func::FuncOp function) {
    define(function.getArgument(0), {});
    return runBlock(function.front());
  }

  /// The drafter also reads the tokens before its step, but of those only a recurrent state counts.
  Status runDrafter(ModuleOp module, DraftRequest wanted) {
    INGOT_TRY(runFunction(module.lookupSymbol<func::FuncOp>(llm::followerName)));
    llm::DraftAttr draft = llm::draftOf(module);
    if (draft.getKind() == llm::DraftKind::Block)
      request.tokens.resize(wanted.position + 1);
    request.tokens.resize(wanted.position + wanted.rows, draft.getMaskToken());
    request.firstOutput = wanted.position;
    auto drafter = module.lookupSymbol<func::FuncOp>(llm::drafterName);
    INGOT_TRY(runFunction(drafter));
    response.draftLogits = get<Rows>(drafter.front().back().getOperand(0));
    return {};
  }

  Status runBlock(Block &block) {
    for (Operation &op : block.without_terminator()) {
      swapForEarlyReader(op);
      INGOT_TRY(runOp(&op));
      swapForEarlyReader(op);
      release(op.getOperands());
      progress.advance();
    }
    return {};
  }

  /// Puts a value as it was before its checkpoint in the place of what replaced it, or back.
  void swapForEarlyReader(Operation &op) {
    auto input = op.getNumOperands() > 0 ? live.find(op.getOperand(0)) : live.end();
    if (input != live.end() && input->second.replaced && isRoundedEarly(&op))
      std::swap(input->second.datum, *input->second.replaced);
  }

  Status runOp(Operation *op) {
    if (auto fusion = dyn_cast<llm::FusionOp>(op))
      return runFusion(fusion);
    if (auto checkpoint = dyn_cast<llm::CheckpointOp>(op)) {
      runCheckpoint(checkpoint);
      return {};
    }
    auto evaluable = dyn_cast<EvaluableOpInterface>(op);
    if (!evaluable)
      return fail("the reference interpreter cannot evaluate '{}'",
                  op->getName().getStringRef().str());
    INGOT_ASSIGN(Datum result, evaluable.evaluate(*this));
    if (op->getNumResults() > 0)
      define(op->getResult(0), std::move(result));
    return {};
  }

  void runCheckpoint(llm::CheckpointOp op) {
    size_t index = response.checkpoints.size();
    response.checkpoints.push_back({op.getName().str(), get<Rows>(op.getInput())});
    if (LiveValue &value = live[op.getInput()]; request.imitation) {
      Datum own = std::exchange(value.datum, request.imitation->exact->checkpoints[index].value);
      if (!value.replaced)
        value.replaced = std::move(own);
    }
  }

  Status runFusion(llm::FusionOp op) {
    INGOT_TRY(runBlock(*op.getBody()));
    ValueRange yielded = op.getBody()->back().getOperands();
    for (auto [result, value] : llvm::zip_equal(op.getResults(), yielded))
      define(result, live.at(value).datum);
    release(yielded);
    return {};
  }

  void define(Value value, Datum datum) {
    if (!value.use_empty())
      live[value] = {std::move(datum), value.getNumUses()};
  }

  /// Frees each value after its last use, so that memory does not grow with the model's depth.
  void release(ValueRange used) {
    for (Value value : used)
      if (--live[value].usesLeft == 0)
        live.erase(value);
  }

  Progress progress;
};

Result<func::FuncOp> findDecoder(ModuleOp module) {
  auto decoder = module.lookupSymbol<func::FuncOp>(llm::decoderName);
  bool isDecoder = decoder && decoder.getBody().hasOneBlock() && decoder.getNumArguments() == 1 &&
                   isa<llm::BatchType>(decoder.getArgumentTypes()[0]) &&
                   decoder.getNumResults() == 1 && llm::isTokenTensor(decoder.getResultTypes()[0]);
  if (!isDecoder)
    return fail(
        "the module needs a function @decoder(!llm.batch), of one block, that returns logits");
  return decoder;
}

Status checkRequest(func::FuncOp decoder, const Request &request) {
  int64_t length = std::ssize(request.tokens);
  if (length < 1 || length > llm::contextLength(decoder))
    return fail("the prompt has {} tokens, expected 1 to the context length of {}", length,
                llm::contextLength(decoder));

  bool hasSpans = false;
  decoder.walk(
      [&](llm::AttentionOp op) { hasSpans |= op.getMask().contains(llm::MaskKind::Spans); });
  if (!request.spans.empty() && !hasSpans)
    return fail("a span was given, but no mask of the model has a `spans` term; add --prefix-lm");

  std::vector<Span> spans = request.spans;
  std::ranges::sort(spans, {}, &Span::begin);
  int64_t previousEnd = 0;
  for (auto [begin, end] : spans) {
    if (begin < 0 || begin >= end || end > length)
      return fail("the span {}:{} is empty or outside the {} tokens", begin, end, length);
    if (begin < std::exchange(previousEnd, end))
      return fail("the span {}:{} overlaps another", begin, end);
  }
  return {};
}

} // namespace

Result<Response> interpret(ModuleOp module, const Weights &weights, const Request &request) {
  INGOT_ASSIGN(func::FuncOp decoder, findDecoder(module));
  INGOT_TRY(checkRequest(decoder, request));
  DialectRegistry models;
  registerEvaluationModels(models);
  module.getContext()->appendDialectRegistry(models);
  uint64_t opCount = 0;
  Operation *all = request.draft ? module.getOperation() : decoder;
  all->walk([&](Operation *op) { opCount += llm::isDecoderOp(op) || isa<llm::FusionOp>(op); });
  return Interpreter(weights, request, opCount).run(decoder);
}

} // namespace ingot::reference
