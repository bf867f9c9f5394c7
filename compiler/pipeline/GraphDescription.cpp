#include "compiler/pipeline/GraphDescription.h"

#include "codegen/lowering/graph/Program.h"
#include "compiler/pipeline/Tables.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot {
namespace {

using graph::Dim;
using graph::DimKind;
using schema::ArgumentKind;
using schema::Operator;
using schema::Origin;
using Expression = std::unique_ptr<schema::ExpressionT>;

/// Scratch slots start at multiples of this, after the word for faults.
constexpr int64_t slotAlignment = 256;

schema::ElementType elementType(Type element) {
  std::string name = graph::elementName(element);
  return *llvm::find_if(schema::EnumValuesElementType(), [&](schema::ElementType type) {
    return StringRef(schema::EnumNameElementType(type)).equals_insensitive(name);
  });
}

/// Whether the tensor varies only with the sequence and the key.
bool isPadding(Value tensor) {
  auto view = tensor.getDefiningOp<graph::BroadcastOp>();
  ArrayRef<Dim> shape = graph::shapeOf(view ? view.getInput() : tensor);
  return shape[1].is(1) && shape[2].is(1);
}

/// The mask as `inspect` shows it: a padding tensor and a key length are both `padding`.
std::string describeMask(graph::AttentionOp attention) {
  std::string mask = attention.getMask().str();
  if (attention.getVisible() && isPadding(attention.getVisible()))
    mask = llvm::join(llvm::split(mask, "tensor"), "padding");
  if (attention.getKeyLength() || (attention.getBias() && isPadding(attention.getBias())))
    mask = mask == "full" ? "padding" : fmt::format("and({}, padding)", mask);
  if (attention.getBias() && !isPadding(attention.getBias()))
    mask = mask == "full" ? "tensor" : fmt::format("and({}, tensor)", mask);
  return mask;
}

class GraphWriter {
public:
  GraphWriter(ModuleOp source, const graph::Constants &constants, ModuleOp kernels,
              WeightTable &weights)
      : constants(constants), function(graph::findGraph(source)), weights(weights),
        program(*kernels.getOps<graph::ProgramOp>().begin()) {
    for (auto [index, kernel] : llvm::enumerate(kernels.getOps<kernel::FuncOp>()))
      kernelIndices[kernel.getSymName()] = index;
    entry.name = graph::functionName;
    entry.graph = std::make_unique<schema::PlainGraphT>();
  }

  Result<schema::EntryPointT> write() {
    for (BlockArgument input : function.getArguments()) {
      inputIndices[graph::inputName(input)] = input.getArgNumber();
      for (auto [axis, size] : llvm::enumerate(graph::shapeOf(input)))
        if (size.getKind() == DimKind::Symbol && !dimensions.contains(size))
          dimensions[size] = addDimension(size.str(), Origin::Axis, input.getArgNumber(), axis);
      describe(input, graph::inputName(input), append(entry.inputs));
    }
    for (auto [index, output] : llvm::enumerate(function.front().back().getOperands()))
      describe(output, function.getResultAttrOfType<StringAttr>(index, graph::nameAttribute),
               append(entry.outputs));
    for (auto attention : function.getOps<graph::AttentionOp>()) {
      schema::GraphAttentionT &described = append(entry.graph->attentions);
      described.node = graph::describe(attention.getLoc());
      described.mask = describeMask(attention);
      described.score = attention.getScore().str();
    }

    schema::VariantT &variant = append(entry.variants);
    variant.name = entry.name;
    variant.scratch_bytes = placeSlots();
    for (Operation &op : program.getOps()) {
      if (auto require = dyn_cast<graph::RequireOp>(op))
        describeRefusal(require, entry.graph->requirements).condition =
            expression(require.getCondition());
      else if (auto launch = dyn_cast<graph::LaunchOp>(op))
        describe(launch, append(variant.launches));
    }
    if (tooComplex)
      return fail("the graph's sizes overflow 64 bits, or are too complex an expression");
    return std::move(entry);
  }

private:
  int64_t addDimension(std::string name, Origin origin, uint32_t input = 0, uint32_t index = 0,
                       Expression value = {}) {
    schema::DimensionSourceT &source = append(entry.graph->sources);
    source.origin = origin;
    source.input = input;
    source.index = index;
    source.value = std::move(value);
    entry.dimensions.push_back(std::move(name));
    return std::ssize(entry.dimensions) - 1;
  }

  /// Whatever is no polynomial becomes a dimension of its own, and so is written once.
  int64_t dimensionOf(Dim atom) {
    if (auto found = dimensions.find(atom); found != dimensions.end())
      return found->second;
    if (atom.getKind() == DimKind::Element)
      return dimensions[atom] = addDimension(atom.str(), Origin::Element,
                                             inputIndices.at(atom.getName()), atom.getValue());
    auto value = std::make_unique<schema::ExpressionT>();
    std::vector<schema::Term> &terms = value->terms;
    auto with = [&](int64_t constant, Operator op) {
      terms.insert(terms.end(), {{Operator::Constant, constant}, {op, 0}});
    };
    ArrayRef<Dim> operands = atom.getOperands();
    if (atom.getKind() == DimKind::Select) {
      // Each choice is multiplied by 1 or by 0.
      for (auto [condition, choice] :
           {std::pair(operands[0] + 1, operands[1]), std::pair(-operands[0], operands[2])}) {
        appendPostfix(condition, terms);
        with(0, Operator::Maximum);
        with(1, Operator::Minimum);
        appendPostfix(choice, terms);
        terms.emplace_back(Operator::Multiply, 0);
      }
      terms.emplace_back(Operator::Add, 0);
    } else if (operands.empty()) {
      tooComplex = true;
    } else {
      appendPostfix(operands[0], terms);
      appendPostfix(operands[1], terms);
      terms.emplace_back(atom.getKind() == DimKind::Max   ? Operator::Maximum
                         : atom.getKind() == DimKind::Min ? Operator::Minimum
                                                          : Operator::FloorDivide,
                         0);
    }
    return dimensions[atom] = addDimension("", Origin::Derived, 0, 0, std::move(value));
  }

  void appendPostfix(Dim dim, std::vector<schema::Term> &terms) {
    bool isSum = dim.getKind() == DimKind::Sum;
    if (!isSum && dim.getKind() != DimKind::Product && !dim.asConstant()) {
      terms.emplace_back(Operator::Dimension, dimensionOf(dim));
      return;
    }
    terms.emplace_back(Operator::Constant, dim.getValue());
    for (Dim operand : dim.getOperands()) {
      appendPostfix(operand, terms);
      terms.emplace_back(isSum ? Operator::Add : Operator::Multiply, 0);
    }
  }

  Expression expression(Dim dim) {
    auto stored = std::make_unique<schema::ExpressionT>();
    appendPostfix(dim, stored->terms);
    return stored;
  }

  Dim constant(int64_t value) { return graph::constantDim(function.getContext(), value); }

  /// Each slot's offset is a dimension, so that no expression grows with their number. Returns the
  /// end of the last.
  Expression placeSlots() {
    Expression end = expression(constant(slotAlignment));
    for (Dim bytes : program.getSlots().getAsRange<Dim>()) {
      slotOffsets.push_back(addDimension("", Origin::Derived, 0, 0, std::move(end)));
      end = expression(graph::ceilDiv(bytes, slotAlignment) * slotAlignment);
      end->terms.insert(end->terms.end(),
                        {{Operator::Dimension, slotOffsets.back()}, {Operator::Add, 0}});
    }
    return end;
  }

  void describe(Value tensor, StringRef name, schema::BufferT &buffer) {
    graph::TensorType type = graph::typeOf(tensor);
    buffer.name = name;
    buffer.bytes = expression(type.getCount() * graph::bytesOfElement(type.getElement()));
    buffer.type = elementType(type.getElement());
    for (Dim size : type.getShape())
      buffer.shape.push_back(expression(size));
    buffer.shape_text = graph::toString(type.getShape());
  }

  template <class Op>
  schema::RefusalT &describeRefusal(Op op, std::vector<std::unique_ptr<schema::RefusalT>> &list) {
    schema::RefusalT &refusal = append(list);
    refusal.message = fmt::format("'{}': {}", graph::describe(op.getLoc()), op.getMessage().str());
    for (Attribute size : op.getShown())
      refusal.shown.push_back(expression(cast<Dim>(size)));
    return refusal;
  }

  void describe(graph::LaunchOp source, schema::LaunchT &launch) {
    launch.kernel = kernelIndices.at(source.getKernel());
    for (Dim groups : {source.getX(), source.getY(), constant(1)})
      launch.grid.push_back(expression(groups));
    for (Value value : source.getArguments()) {
      schema::ArgumentT &argument = append(launch.arguments);
      TypeSwitch<Operation *>(value.getDefiningOp())
          .Case([&](graph::SizeOp size) { argument.value = expression(size.getValue()); })
          .Case([&](graph::FaultOp fault) {
            describeRefusal(fault, entry.graph->faults);
            argument.value = expression(constant(std::ssize(entry.graph->faults)));
          })
          .Case([&](graph::BufferOp buffer) { describe(buffer, argument); })
          .Case([&](graph::StoredOp stored) {
            argument.kind = ArgumentKind::Weight;
            bool isConstant = isa<kernel::BufferType>(stored.getType()) &&
                              !stored->hasAttr(dense::decodedAttribute);
            argument.index = isConstant ? weights.indexOf(stored.getNameAttr(),
                                                          constants.at(stored.getName().str()))
                                        : weights.indexOf(stored.getNameAttr(), stored.getType());
          });
    }
  }

  void describe(graph::BufferOp buffer, schema::ArgumentT &argument) {
    using graph::Memory;
    Memory memory = buffer.getMemory();
    argument.kind = memory == Memory::Input    ? ArgumentKind::Input
                    : memory == Memory::Output ? ArgumentKind::Output
                                               : ArgumentKind::Scratch;
    if (memory != Memory::Scratch) {
      argument.index = buffer.getIndex();
      return;
    }
    argument.value = std::make_unique<schema::ExpressionT>();
    argument.value->terms.emplace_back(Operator::Dimension, slotOffsets[buffer.getIndex()]);
  }

  const graph::Constants &constants;
  func::FuncOp function;
  WeightTable &weights;
  graph::ProgramOp program;
  schema::EntryPointT entry;
  llvm::StringMap<uint32_t> kernelIndices, inputIndices;
  DenseMap<Dim, int64_t> dimensions;
  std::vector<int64_t> slotOffsets;
  bool tooComplex = false;
};

} // namespace

Result<schema::EntryPointT> describePlainGraph(ModuleOp source, const graph::Constants &constants,
                                               ModuleOp kernels, WeightTable &weights) {
  return GraphWriter(source, constants, kernels, weights).write();
}

} // namespace ingot
