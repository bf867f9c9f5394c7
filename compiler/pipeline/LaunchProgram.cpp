#include "compiler/pipeline/LaunchProgram.h"

#include "artifact/Batch.h"
#include "artifact/Sampling.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot {
namespace {

using kernel::Dimension;
using schema::ArgumentKind;
using schema::Operator;

/// The entry point lists the dialect's dimensions in their order, then each group's pages, the
/// slots and the states.
constexpr unsigned firstPagesDimension = kernel::getMaxEnumValForDimension() + 1;

void appendPostfix(AffineExpr expression, std::vector<schema::Term> &terms) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression)) {
    terms.emplace_back(Operator::Constant, constant.getValue());
    return;
  }
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression)) {
    terms.emplace_back(Operator::Dimension, symbol.getPosition());
    return;
  }
  auto binary = cast<AffineBinaryOpExpr>(expression);
  appendPostfix(binary.getLHS(), terms);
  appendPostfix(binary.getRHS(), terms);
  switch (binary.getKind()) {
  case AffineExprKind::Add:
    return terms.push_back({Operator::Add, 0});
  case AffineExprKind::Mul:
    return terms.push_back({Operator::Multiply, 0});
  case AffineExprKind::FloorDiv:
    return terms.push_back({Operator::FloorDivide, 0});
  case AffineExprKind::CeilDiv:
    return terms.push_back({Operator::CeilDivide, 0});
  default:
    llvm_unreachable("no grid takes a remainder");
  }
}

std::unique_ptr<schema::ExpressionT> toExpression(AffineExpr expression) {
  auto stored = std::make_unique<schema::ExpressionT>();
  appendPostfix(expression, stored->terms);
  return stored;
}

std::pair<ArgumentKind, uint32_t> placeOf(kernel::SamplerBufferOp buffer) {
  using Place = std::pair<ArgumentKind, uint32_t>;
  return TypeSwitch<Type, Place>(buffer.getType())
      .Case([](kernel::BufferType) { return Place(ArgumentKind::Input, 0); })
      .Case([](kernel::DrawsType) { return Place(ArgumentKind::Input, 1); })
      .Case([](kernel::AdjustmentsType) { return Place(ArgumentKind::Input, 2); })
      .Case([](kernel::PicksType) { return Place(ArgumentKind::Output, 0); })
      .Default(Place(ArgumentKind::Scratch, 0));
}

class ProgramWriter {
public:
  ProgramWriter(ModuleOp module, WeightTable &weights)
      : context(module.getContext()), weights(weights) {
    for (auto [index, function] : llvm::enumerate(module.getOps<kernel::FuncOp>()))
      kernels[function.getSymName()] = {function, index};
  }

  AffineExpr size(Dimension dimension) const {
    return getAffineSymbolExpr(static_cast<unsigned>(dimension), context);
  }

  /// The names of the inputs so far. Those that last from step to step join at their first use.
  SmallVector<std::string> inputs;

  std::unique_ptr<schema::VariantT> describe(kernel::ProgramOp program) {
    auto variant = std::make_unique<schema::VariantT>();
    variant->name = program.getSymName();
    variant->phase = program.isDecode() ? "decode" : "prefill";
    for (NamedAttribute bound : program.getLimits()) {
      auto &limit = variant->limits.emplace_back(std::make_unique<schema::LimitT>());
      limit->dimension = static_cast<unsigned>(*kernel::symbolizeDimension(bound.getName()));
      limit->maximum = cast<IntegerAttr>(bound.getValue()).getInt();
    }
    variant->scratch_bytes = toExpression(size(Dimension::Tokens) * *program.getScratchPerToken());

    for (Operation &op : program.getOps()) {
      if (auto launch = dyn_cast<kernel::LaunchOp>(op)) {
        variant->launches.push_back(describe(launch));
      } else if (auto transfer = dyn_cast<kernel::TransferOp>(op)) {
        variant->launches.push_back(describe(transfer));
      } else if (auto source = dyn_cast<kernel::CheckpointOp>(op)) {
        auto &checkpoint =
            variant->checkpoints.emplace_back(std::make_unique<schema::CheckpointT>());
        checkpoint->name = source.getName();
        checkpoint->launches = variant->launches.size();
        checkpoint->location = describe(source.getBuffer());
        checkpoint->width = source.getWidth();
      }
    }
    return variant;
  }

private:
  uint32_t indexOfInput(StringRef name) {
    if (!llvm::is_contained(inputs, name))
      inputs.emplace_back(name);
    return llvm::find(inputs, name) - inputs.begin();
  }

  std::unique_ptr<schema::LaunchT> describe(kernel::LaunchOp source) {
    auto launch = std::make_unique<schema::LaunchT>();
    auto [function, index] = kernels.at(source.getKernel());
    launch->kernel = index;
    for (AffineExpr groups : source.getGrid().getResults())
      launch->grid.push_back(toExpression(groups));
    for (Value argument : source.getArguments())
      launch->arguments.push_back(describe(argument));

    int64_t perRow = 0;
    function.walk([&](kernel::ProductOp product) {
      launch->multiplies_int8 = product.getActivations().getType().getElement().isInteger();
      for (Type matrix : product.getMatrices().getTypes())
        perRow +=
            kernel::productsPerToken(product) *
            ShapedType::getNumElements(cast<kernel::MatrixType>(matrix).getWeight().getShape());
    });
    if (perRow != 0) {
      bool ofOutputs =
          source.getGrid().isFunctionOfSymbol(static_cast<unsigned>(Dimension::Outputs));
      launch->multiply_adds =
          toExpression(size(ofOutputs ? Dimension::Outputs : Dimension::Tokens) * perRow);
    }
    return launch;
  }

  std::unique_ptr<schema::LaunchT> describe(kernel::TransferOp source) {
    auto launch = std::make_unique<schema::LaunchT>();
    // The dialect has the schema's numbers.
    launch->transfer = static_cast<schema::Transfer>(source.getKind());
    launch->transfer_bytes = toExpression(size(source.getRows()) * source.getBytes());
    for (Value buffer : source.getBuffers())
      launch->arguments.push_back(describe(buffer));
    return launch;
  }

  std::unique_ptr<schema::ArgumentT> describe(Value value) {
    auto argument = std::make_unique<schema::ArgumentT>();
    auto set = [&](ArgumentKind kind, uint32_t index, AffineExpr expression = {}) {
      argument->kind = kind;
      argument->index = index;
      if (expression)
        argument->value = toExpression(expression);
    };
    TypeSwitch<Operation *>(value.getDefiningOp())
        .Case([&](kernel::DimOp op) { set(ArgumentKind::Int32, 0, size(op.getDimension())); })
        .Case([&](kernel::InputOp op) {
          set(ArgumentKind::Input, indexOfInput(stringifyInput(op.getInput())));
        })
        .Case([&](kernel::SamplerBufferOp op) {
          auto [kind, index] = placeOf(op);
          set(kind, index);
        })
        .Case([&](kernel::LogitsOp) { set(ArgumentKind::Output, 0); })
        .Case<kernel::WeightOp, kernel::TableOp>(
            [&](auto op) { set(ArgumentKind::Weight, weights.indexOf(op)); })
        .Case([&](kernel::PageTableOp op) {
          set(ArgumentKind::Input,
              indexOfInput(fmt::format("{}{}", batch::pageTablePrefix, op.getGroup())));
        })
        .Case([&](kernel::PoolOp op) {
          AffineExpr pages = getAffineSymbolExpr(firstPagesDimension + op.getGroup(), context);
          set(ArgumentKind::Input,
              indexOfInput(fmt::format("{}{}", batch::poolPrefix, op.getGroup())),
              pages * op.getOffset());
        })
        .Case([&](kernel::StateOp op) {
          set(ArgumentKind::Input, indexOfInput(batch::state),
              getAffineConstantExpr(op.getOffset(), context));
        })
        .Case([&](kernel::ScratchOp op) {
          set(ArgumentKind::Scratch, 0, size(Dimension::Tokens) * *op.getOffset());
        })
        .DefaultUnreachable("no other op gives an argument");
    return argument;
  }

  MLIRContext *context;
  WeightTable &weights;
  llvm::StringMap<std::pair<kernel::FuncOp, size_t>> kernels;
};

void addBuffer(std::vector<std::unique_ptr<schema::BufferT>> &buffers, std::string_view name,
               AffineExpr bytes) {
  auto &buffer = buffers.emplace_back(std::make_unique<schema::BufferT>());
  buffer->name = name;
  buffer->bytes = toExpression(bytes);
}

} // namespace

schema::EntryPointT describePrograms(ModuleOp module, StringRef prefix,
                                     const schema::HeaderT &header, const CacheShare &share,
                                     WeightTable &weights) {
  const schema::DecoderT &decoder = *header.decoder;
  ProgramWriter writer(module, weights);
  schema::EntryPointT entry;
  entry.name = batch::entryPoint;
  for (std::string_view name :
       {batch::tokens, batch::sequences, batch::outputs, batch::sequenceTokens})
    entry.dimensions.emplace_back(name);
  for (size_t group = 0; group < decoder.cache_groups.size(); ++group)
    entry.dimensions.push_back(fmt::format("{}{}", batch::pagesPrefix, group));
  auto dimension = [&](size_t index) { return getAffineSymbolExpr(index, module.getContext()); };
  AffineExpr slots = dimension(entry.dimensions.size());
  entry.dimensions.emplace_back(batch::slots);
  AffineExpr states = dimension(entry.dimensions.size());
  entry.dimensions.emplace_back(batch::states);

  llvm::StringMap<AffineExpr> bytes;
  bytes[batch::tokenRows] = writer.size(Dimension::Tokens) * sizeof(batch::TokenRow);
  bytes[batch::sequenceStarts] = (writer.size(Dimension::Sequences) + 1) * sizeof(int32_t);
  bytes[batch::outputRows] = writer.size(Dimension::Outputs) * sizeof(int32_t);
  bytes[batch::state] = states * share.stateBytes;
  if (const auto &encoder = header.image_encoder)
    bytes[batch::imageRows] = writer.size(Dimension::Tokens) * (encoder->width * sizeof(float));
  for (auto [index, group] : llvm::enumerate(decoder.cache_groups)) {
    bytes[fmt::format("{}{}", batch::poolPrefix, index)] =
        dimension(firstPagesDimension + index) * share.pageBytes[index];
    bytes[fmt::format("{}{}", batch::pageTablePrefix, index)] =
        slots *
        (batch::pagesPerSequence(decoder.context_length, group->page_tokens) * sizeof(int32_t));
  }

  for (std::string_view name : {batch::tokenRows, batch::sequenceStarts, batch::outputRows})
    writer.inputs.emplace_back(name);
  bool hasLogits = false;
  for (auto program : module.getOps<kernel::ProgramOp>()) {
    StringRef name = program.getSymName();
    if (name == StringRef(sampling::entryPoint) || !name.consume_front(prefix))
      continue;
    entry.variants.emplace_back(writer.describe(program))->name = name;
    hasLogits |= !program.getOps<kernel::LogitsOp>().empty();
  }
  for (const std::string &name : writer.inputs)
    addBuffer(entry.inputs, name, bytes.at(name));
  if (hasLogits)
    addBuffer(entry.outputs, batch::logits,
              writer.size(Dimension::Outputs) * (decoder.logit_count * sizeof(float)));
  return entry;
}

std::optional<schema::EntryPointT> describeSampler(ModuleOp module, WeightTable &weights) {
  auto program = module.lookupSymbol<kernel::ProgramOp>(StringRef(sampling::entryPoint));
  if (!program)
    return std::nullopt;
  ProgramWriter writer(module, weights);
  schema::EntryPointT entry;
  entry.name = sampling::entryPoint;
  entry.dimensions.emplace_back(sampling::draws);
  schema::VariantT &variant = *entry.variants.emplace_back(writer.describe(program));
  // The runtime checks every grid, which is all that the limit is for.
  variant.limits.clear();
  variant.phase = "decode";

  // The program has its inputs in their order.
  constexpr std::array inputNames = {batch::logits, sampling::drawList, sampling::adjustments};
  for (auto buffer : program.getOps<kernel::SamplerBufferOp>()) {
    AffineExpr bytes = writer.size(Dimension::Tokens) * buffer.getBytes();
    auto [kind, index] = placeOf(buffer);
    if (kind == ArgumentKind::Input)
      addBuffer(entry.inputs, inputNames[index], bytes);
    else if (kind == ArgumentKind::Output)
      addBuffer(entry.outputs, sampling::picks, bytes);
    else
      variant.scratch_bytes = toExpression(bytes);
  }
  return entry;
}

} // namespace ingot
