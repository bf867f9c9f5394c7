#include "compiler/onnx/Node.h"

#include <fmt/format.h>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {

std::string Import::uniqueName(const std::string &wanted) {
  std::string name = wanted;
  for (size_t suffix = names.size(); !names.insert(name).second; ++suffix)
    name = fmt::format("{}.{}", wanted, suffix);
  return name;
}

Result<Type> Import::elementType(int64_t code) {
  DataType type = dataType(code);
  if (type.bits < 8)
    return fail("the type {} is not supported", type.name);
  switch (type.kind) {
  case DataType::Float:
    return type.bits == 16   ? builder.getF16Type()
           : type.bits == 32 ? builder.getF32Type()
                             : builder.getF64Type();
  case DataType::Brain:
    return builder.getBF16Type();
  case DataType::Signed:
    return builder.getIntegerType(type.bits);
  case DataType::Unsigned:
    return builder.getIntegerType(type.bits, /*isSigned=*/false);
  case DataType::Boolean:
    return builder.getI1Type();
  }
  llvm_unreachable("unknown kind of type");
}

Result<Value> Import::constant(const StoredTensor &tensor, const std::string &name) {
  DataType stored = dataType(tensor.type);
  Constant data = {{}, tensor.shape, tensor.bytes, tensor.owner, stored.bits == 4};
  if (data.nibbles) {
    data.element = stored.kind == DataType::Signed ? builder.getI8Type()
                                                   : builder.getIntegerType(8, /*isSigned=*/false);
  } else {
    INGOT_ASSIGN(data.element, elementType(tensor.type));
  }
  if (std::ssize(data.shape) > maxRank)
    return fail("{} axes are more than the limit of {}", data.shape.size(), maxRank);
  return fold(builder, model.constants, constant(std::move(data), name));
}

Value Import::constant(Constant data, const std::string &name) {
  auto shape = llvm::map_to_vector(data.shape, [&](int64_t size) { return builder.dim(size); });
  std::string unique = uniqueName(name);
  Value weight = WeightOp::create(builder, graph::TensorType::get(shape, data.element), unique);
  model.constants.emplace(unique, std::move(data));
  return weight;
}

bool Node::wants(size_t output) const {
  return output < definition.outputs.size() && !definition.outputs[output].empty();
}

int64_t Node::integer(std::string_view name, int64_t otherwise) {
  const auto *value = find<int64_t>(name);
  return value ? *value : otherwise;
}

float Node::number(std::string_view name, float otherwise) {
  const auto *value = find<float>(name);
  return value ? *value : otherwise;
}

std::string Node::text(std::string_view name, const std::string &otherwise) {
  const auto *value = find<std::string>(name);
  return value ? *value : otherwise;
}

Result<Type> Node::stashType() {
  INGOT_ASSIGN(Type type, import.elementType(integer("stash_type", 1)));
  if (!type.isFloat() || type.isF64())
    return fail("stash_type is {}, but float32 or a 16-bit float is expected", elementName(type));
  return type;
}

void Node::ignore(ArrayRef<std::string_view> names) {
  for (std::string_view name : names)
    understood.insert(name);
}

Status Node::checkAttributes() const {
  for (const auto &[name, attribute] : attributes)
    if (!understood.contains(name))
      return fail("the attribute '{}' is not supported, or has the wrong type", name);
  return {};
}

Result<int64_t> Node::axis(int64_t written, int64_t rank) {
  if (written < -rank || written >= rank)
    return fail("the axis {} is not one of {} axes", written, rank);
  return written < 0 ? written + rank : written;
}

Result<Shape> Node::sizes(size_t index) {
  constexpr int64_t maxSizes = 4096;
  auto values =
      Evaluator(import.model.constants, /*readsInputs=*/true).elements(input(index), maxSizes);
  if (!values || !elementOf(input(index)).isInteger())
    return fail("'{}' decides a shape, so it must be a few integers that follow from constants and "
                "from the sizes or the small integer inputs of the graph",
                definition.inputs[index]);
  return Shape(llvm::map_range(*values, [](const Scalar &value) { return value.integer; }));
}

Result<std::optional<Shape>> Node::list(size_t index, std::string_view attribute) {
  if (input(index))
    return sizes(index);
  const auto *values = find<std::vector<int64_t>>(attribute);
  if (!values)
    return std::nullopt;
  return Shape(llvm::map_range(*values, [&](int64_t value) { return builder.dim(value); }));
}

Shape Node::axes(ArrayRef<Dim> written, int64_t rank) {
  builder.require(builder.dim(std::min(rank, maxRank) - std::ssize(written)),
                  "it names more axes than there can be");
  Shape found;
  for (Dim axis : written.take_front(std::min(rank, maxRank))) {
    builder.require(min(axis + rank, -axis + (rank - 1)), "the axis {} is not one of {} axes",
                    {axis, builder.dim(rank)});
    axis = select(axis, axis, axis + rank);
    builder.require(-isAmong(axis, found) - 1, "it names the axis {} twice", axis);
    found.push_back(axis);
  }
  return found;
}

Status Node::expectRank(size_t index, ArrayRef<int64_t> ranks) const {
  if (Value tensor = input(index); tensor && !llvm::is_contained(ranks, rankOf(tensor)))
    return fail("'{}' has the shape {}, but {} axes are expected", definition.inputs[index],
                toString(shapeOf(tensor)), fmt::join(ranks, " or "));
  return {};
}

Dim isAmong(Dim axis, ArrayRef<Dim> axes) {
  Dim condition = constantDim(axis.getContext(), -1);
  for (Dim other : axes)
    condition = max(condition, equal(axis, other));
  return condition;
}

Dim pick(ArrayRef<Dim> options, Dim index) {
  Dim picked = options.front();
  for (int64_t position = 1; position < std::ssize(options); ++position)
    picked = select(index - position, options[position], picked);
  return picked;
}

const OpImporter *findOp(std::string_view domain, std::string_view type) {
  static const llvm::StringMap<OpImporter> ops = [] {
    llvm::StringMap<OpImporter> all;
    for (auto table : {attentionOps, contribAttentionOps, elementwiseOps, indexingOps, layoutOps,
                       linearOps, reductionOps})
      for (const OpImporter &op : table())
        all.try_emplace(op.name, op);
    return all;
  }();
  auto found = ops.find(fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", type));
  return found == ops.end() ? nullptr : &found->second;
}

} // namespace ingot::onnx
