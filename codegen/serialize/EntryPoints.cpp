#include "codegen/serialize/EntryPoints.h"

#include "codegen/serialize/Expressions.h"
#include "codegen/serialize/Tables.h"
#include "dialects/graph/Builder.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot {
namespace {

using schema::ArgumentKind;

schema::ElementType elementType(Type element) {
  std::string name = graph::elementName(element);
  return *llvm::find_if(schema::EnumValuesElementType(), [&](schema::ElementType type) {
    return StringRef(schema::EnumNameElementType(type)).equals_insensitive(name);
  });
}

Status refuse(Operation *op) {
  return fail("an artifact has no form for this {}", op->getName().getStringRef().str());
}

schema::EntryPointT startEntryPoint(kernel::EntryPointOp source) {
  schema::EntryPointT entry;
  entry.name = source.getName();
  if (!source.takesTensors())
    return entry;
  entry.graph = std::make_unique<schema::PlainGraphT>();
  if (ArrayAttr notes = source.getAttentionsAttr()) {
    for (auto note : notes.getAsRange<kernel::AttentionNoteAttr>()) {
      schema::GraphAttentionT &attention = append(entry.graph->attentions);
      attention.node = note.getNode();
      attention.mask = note.getMask();
      attention.score = note.getScore();
    }
  }
  return entry;
}

class EntryPointWriter {
public:
  EntryPointWriter(kernel::EntryPointOp source, const llvm::StringMap<uint32_t> &kernels,
                   WeightTable &weights)
      : source(source), kernels(kernels), weights(weights), entry(startEntryPoint(source)),
        sizes(source, entry) {}

  Result<schema::EntryPointT> run() {
    for (Operation &op : source.getOps())
      INGOT_TRY(declare(&op));
    INGOT_TRY(sizes.status);
    // The last variant takes whatever is left, and the runtime checks each of its grids.
    if (!entry.variants.empty())
      entry.variants.back()->limits.clear();
    return std::move(entry);
  }

private:
  Status declare(Operation *op) {
    if (auto input = dyn_cast<kernel::InputOp>(op))
      declareBuffer(input, ArgumentKind::Input, entry.inputs);
    else if (auto output = dyn_cast<kernel::OutputOp>(op))
      declareBuffer(output, ArgumentKind::Output, entry.outputs);
    else if (auto require = dyn_cast<kernel::RequireOp>(op); require && entry.graph)
      addRefusal(require, entry.graph->requirements).condition =
          sizes.write(require.getCondition());
    else if (auto variant = dyn_cast<kernel::VariantOp>(op))
      return write(variant, append(entry.variants));
    else
      return refuse(op);
    return {};
  }

  template <class Op>
  void declareBuffer(Op op, ArgumentKind kind,
                     std::vector<std::unique_ptr<schema::BufferT>> &list) {
    define(op, kind, list.size());
    schema::BufferT &buffer = append(list);
    buffer.name = op.getName();
    buffer.bytes = sizes.write(op.getBytes());
    if (!op.getShape())
      return;
    Shape shape(op.getShapeAttr().template getAsRange<Dim>());
    buffer.type = elementType(cast<kernel::BufferType>(op.getType()).getElement());
    for (Dim size : shape)
      buffer.shape.push_back(sizes.write(size));
    buffer.shape_text = toString(shape);
  }

  template <class Op>
  schema::RefusalT &addRefusal(Op op, std::vector<std::unique_ptr<schema::RefusalT>> &list) {
    schema::RefusalT &refusal = append(list);
    refusal.message = op.getMessage();
    for (Attribute size : op.getShown())
      refusal.shown.push_back(sizes.write(cast<Dim>(size)));
    return refusal;
  }

  Status write(kernel::VariantOp op, schema::VariantT &variant) {
    if (!op.getArenas())
      return fail("the variant '{}' has no arenas; run kernel-plan-memory first",
                  op.getName().str());
    variant.name = op.getName();
    variant.phase = op.getPhase().value_or("");
    for (NamedAttribute bound : op.getLimits()) {
      schema::LimitT &limit = append(variant.limits);
      limit.dimension =
          llvm::find(entry.dimensions, bound.getName().str()) - entry.dimensions.begin();
      limit.maximum = cast<IntegerAttr>(bound.getValue()).getInt();
    }

    places.clear();
    arenaStarts.clear();
    ExpressionWriter::Expression end;
    for (Dim bytes : op.getArenasAttr().getAsRange<Dim>()) {
      arenaStarts.push_back(std::move(end));
      end = sizes.add(arenaStarts.back().get(), bytes);
    }
    variant.scratch_bytes = std::move(end);

    for (Operation &step : op.getOps())
      if (!defineArgument(&step) && !addStep(&step, variant))
        return refuse(&step);
    return {};
  }

  void define(Value value, ArgumentKind kind, uint32_t index,
              ExpressionWriter::Expression expression = {}) {
    schema::ArgumentT &argument = arguments[value];
    argument.kind = kind;
    argument.index = index;
    argument.value = std::move(expression);
  }

  /// Returns whether the op is one that gives an argument, and one that can be written.
  bool defineArgument(Operation *step) {
    TypeSwitch<Operation *>(step)
        .Case([&](kernel::SizeOp op) {
          define(op, ArgumentKind::Int32, 0, sizes.write(op.getValue()));
        })
        .Case([&](kernel::ViewOp op) {
          const schema::ArgumentT &whole = arguments.at(op.getBuffer());
          define(op, whole.kind, whole.index, sizes.write(op.getOffset()));
        })
        .Case<kernel::WeightOp, kernel::TableOp>(
            [&](auto op) { define(op, ArgumentKind::Weight, weights.indexOf(op)); })
        .Case([&](kernel::ScratchOp op) {
          if (!op.getOffset() || op.getArena() >= arenaStarts.size())
            return;
          ExpressionWriter::Expression &place = places[{op.getArena(), op.getOffsetAttr()}];
          if (!place)
            place = sizes.add(arenaStarts[op.getArena()].get(), op.getOffsetAttr());
          define(op, ArgumentKind::Scratch, 0, boxed(*place));
        })
        .Case([&](kernel::FaultWordOp op) {
          if (entry.graph)
            define(op, ArgumentKind::Scratch, 0);
        })
        .Case([&](kernel::FaultOp op) {
          if (!entry.graph)
            return;
          addRefusal(op, entry.graph->faults);
          Dim number = constantDim(op.getContext(), std::ssize(entry.graph->faults));
          define(op, ArgumentKind::Int32, 0, sizes.write(number));
        });
    return step->getNumResults() == 1 && arguments.contains(step->getResult(0));
  }

  /// Returns whether the op is a step.
  bool addStep(Operation *step, schema::VariantT &variant) {
    auto addLaunch = [&]() -> schema::LaunchT & {
      schema::LaunchT &launch = append(variant.launches);
      for (Value operand : step->getOperands())
        append(launch.arguments, arguments.at(operand));
      return launch;
    };
    if (auto op = dyn_cast<kernel::LaunchOp>(step)) {
      schema::LaunchT &launch = addLaunch();
      launch.kernel = kernels.at(op.getKernel());
      for (Dim groups : op.getGrid().getAsRange<Dim>())
        launch.grid.push_back(sizes.write(groups));
      if (Dim count = op.getMultiplyAddsAttr())
        launch.multiply_adds = sizes.write(count);
      launch.multiplies_int8 = op.getInt8();
    } else if (auto transfer = dyn_cast<kernel::TransferOp>(step)) {
      schema::LaunchT &launch = addLaunch();
      // The dialect has the schema's numbers.
      launch.transfer = static_cast<schema::Transfer>(transfer.getKind());
      launch.transfer_bytes = sizes.write(transfer.getBytes());
    } else if (auto point = dyn_cast<kernel::CheckpointOp>(step)) {
      schema::CheckpointT &checkpoint = append(variant.checkpoints);
      checkpoint.name = point.getName();
      checkpoint.launches = variant.launches.size();
      checkpoint.location = boxed(arguments.at(point.getBuffer()));
      checkpoint.width = point.getWidth();
    } else {
      return false;
    }
    return true;
  }

  kernel::EntryPointOp source;
  const llvm::StringMap<uint32_t> &kernels;
  WeightTable &weights;
  schema::EntryPointT entry;
  ExpressionWriter sizes;
  DenseMap<Value, schema::ArgumentT> arguments;
  /// Of the variant that is being written. The first is null.
  std::vector<ExpressionWriter::Expression> arenaStarts;
  /// Its offsets into the scratch memory, by the arena and the offset into that.
  DenseMap<std::pair<uint64_t, Dim>, ExpressionWriter::Expression> places;
};

} // namespace

Status serializeEntryPoints(ModuleOp module, size_t firstKernel, WeightTable &weights,
                            schema::TargetT &target) {
  llvm::StringMap<uint32_t> kernels;
  for (auto [index, function] : llvm::enumerate(module.getOps<kernel::FuncOp>()))
    kernels[function.getSymName()] = firstKernel + index;
  for (Operation &op : module.getOps()) {
    if (isa<kernel::FuncOp>(op))
      continue;
    auto source = dyn_cast<kernel::EntryPointOp>(op);
    if (!source)
      return refuse(&op);
    INGOT_ASSIGN(schema::EntryPointT entry, EntryPointWriter(source, kernels, weights).run());
    while (target.ranks.size() <= source.getRank())
      append(target.ranks);
    append(target.ranks[source.getRank()]->entry_points, std::move(entry));
  }
  return {};
}

} // namespace ingot
