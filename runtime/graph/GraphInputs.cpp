#include "runtime/graph/GraphInputs.h"

#include "artifact/Expression.h"
#include "support/weights/NarrowFloats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace ingot {
namespace {

using schema::ElementType;
using schema::Origin;

/// What the compiler assumed of an axis, and of an element that decides a shape.
constexpr int64_t maxAxis = INT32_MAX;
constexpr int64_t maxElementValue = int64_t{1} << 60;

Status checkTensor(const schema::BufferT &wanted, const HostTensor &given) {
  if (given.type != wanted.type)
    return fail("the input '{}' is {}, but the graph takes {}", wanted.name,
                traitsOf(given.type).name, traitsOf(wanted.type).name);
  auto isPossible = [](int64_t size) { return size >= 0 && size <= maxAxis; };
  if (given.shape.size() != wanted.shape.size() || !std::ranges::all_of(given.shape, isPossible))
    return fail("the input '{}' has the shape [{}], but the graph takes {}", wanted.name,
                fmt::join(given.shape, ", "), wanted.shape_text);
  return {};
}

Result<int64_t> elementOf(const std::string &name, const HostTensor &tensor, size_t index) {
  ElementTraits traits = traitsOf(tensor.type);
  if (index >= tensor.bytes.size() / traits.bytes)
    return fail("the input '{}' has no element {}", name, index);
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes.data() + index * traits.bytes, traits.bytes);
  if (traits.kind == 'u' || traits.kind == 'b')
    return static_cast<int64_t>(std::min<uint64_t>(bits, maxElementValue));
  size_t unused = 64 - 8 * traits.bytes;
  if (traits.kind == 'i')
    return std::clamp(static_cast<int64_t>(bits << unused) >> unused, -maxElementValue,
                      maxElementValue);
  float number = tensor.type == ElementType::Float32   ? std::bit_cast<float>(uint32_t(bits))
                 : tensor.type == ElementType::Float16 ? fromF16(bits)
                                                       : fromBF16(bits);
  if (number != std::trunc(number) || std::abs(number) > maxElementValue)
    return fail("the input '{}' decides a shape, so it must be a whole number, but is {}", name,
                number);
  return static_cast<int64_t>(number);
}

/// Checks the sizes that are numbers or, once `dimensions` are known, all of them.
Status checkShape(const schema::EntryPointT &entry, const schema::BufferT &wanted,
                  const HostTensor &given, const std::vector<int64_t> *dimensions) {
  for (size_t axis = 0; axis < given.shape.size(); ++axis) {
    const schema::ExpressionT &size = *wanted.shape[axis];
    const schema::Term &first = size.terms.front();
    bool isNumber = size.terms.size() == 1 && first.op() == schema::Operator::Constant;
    if (!isNumber && !dimensions)
      continue;
    INGOT_ASSIGN(int64_t expected,
                 isNumber ? first.value() : artifact::evaluate(&size, *dimensions));
    if (given.shape[axis] == expected)
      continue;
    std::string reason;
    if (first.op() == schema::Operator::Dimension) {
      const schema::DimensionSourceT &source = *entry.graph->sources[first.value()];
      if (source.origin == Origin::Axis)
        reason = fmt::format(", and {} is {} in '{}'", entry.dimensions[first.value()], expected,
                             entry.inputs[source.input]->name);
    }
    return fail("the input '{}' has the shape [{}], but the graph takes {}{}", wanted.name,
                fmt::join(given.shape, ", "), wanted.shape_text, reason);
  }
  return {};
}

Result<std::vector<const HostTensor *>> inOrder(const schema::EntryPointT &entry,
                                                const HostTensors &inputs) {
  std::vector<std::string> names;
  names.reserve(entry.inputs.size());
  for (const auto &input : entry.inputs)
    names.push_back(input->name);
  for (const auto &[name, tensor] : inputs)
    if (std::ranges::count(names, name) == 0)
      return fail("the graph has no input '{}'; its inputs are: {}", name, fmt::join(names, ", "));

  std::vector<const HostTensor *> tensors;
  for (const auto &input : entry.inputs) {
    auto given = inputs.find(input->name);
    if (given == inputs.end())
      return fail("the input '{}' ({} {}) is missing", input->name, traitsOf(input->type).name,
                  input->shape_text);
    INGOT_TRY(checkTensor(*input, given->second));
    INGOT_TRY(checkShape(entry, *input, given->second, nullptr));
    tensors.push_back(&given->second);
  }
  return tensors;
}

} // namespace

ElementTraits traitsOf(ElementType type) {
  static constexpr auto traits = std::to_array<ElementTraits>({{"float32", 'f', 4},
                                                               {"float16", 'f', 2},
                                                               {"bfloat16", 'V', 2},
                                                               {"bool", 'b', 1},
                                                               {"int8", 'i', 1},
                                                               {"int16", 'i', 2},
                                                               {"int32", 'i', 4},
                                                               {"int64", 'i', 8},
                                                               {"uint8", 'u', 1},
                                                               {"uint16", 'u', 2},
                                                               {"uint32", 'u', 4},
                                                               {"uint64", 'u', 8}});
  return traits.at(static_cast<size_t>(type));
}

Result<std::vector<int64_t>> bindDimensions(const schema::EntryPointT &entry,
                                            const HostTensors &inputs) {
  INGOT_ASSIGN(std::vector<const HostTensor *> tensors, inOrder(entry, inputs));
  auto readInput = [&](const schema::DimensionSourceT &source) -> Result<int64_t> {
    const HostTensor &tensor = *tensors[source.input];
    if (source.origin == Origin::Axis)
      return tensor.shape[source.index];
    return elementOf(entry.inputs[source.input]->name, tensor, source.index);
  };
  INGOT_ASSIGN(exec::Dimensions dimensions, exec::deriveDimensions(*entry.graph, readInput));

  for (size_t index = 0; index < tensors.size(); ++index) {
    const schema::BufferT &input = *entry.inputs[index];
    INGOT_TRY(checkShape(entry, input, *tensors[index], &dimensions));
    INGOT_ASSIGN(int64_t bytes, artifact::evaluate(input.bytes.get(), dimensions));
    if (std::ssize(tensors[index]->bytes) != bytes)
      return fail("the input '{}' has {} bytes, but its shape needs {}", input.name,
                  tensors[index]->bytes.size(), bytes);
  }
  INGOT_TRY(exec::checkRequirements(*entry.graph, dimensions));
  return dimensions;
}

} // namespace ingot
