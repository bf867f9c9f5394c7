#include "runtime/exec/EntryPoint.h"

#include "artifact/Expression.h"

#include <algorithm>
#include <numeric>

namespace ingot::exec {

const schema::EntryPointT *findEntryPoint(const schema::RankT &rank, std::string_view name) {
  for (const auto &entry : rank.entry_points)
    if (entry->name == name)
      return entry.get();
  return nullptr;
}

Result<NamedDimensions> NamedDimensions::match(const schema::EntryPointT &entry,
                                               std::span<const std::string> names) {
  NamedDimensions matched;
  for (const std::string &dimension : entry.dimensions) {
    auto found = std::ranges::find(names, dimension);
    if (found == names.end())
      return fail("the entry point '{}' has the unknown dimension '{}'", entry.name, dimension);
    matched.positions.push_back(found - names.begin());
  }
  return matched;
}

Result<Dimensions> deriveDimensions(const schema::PlainGraphT &graph,
                                    const InputReader &readInput) {
  Dimensions dimensions;
  for (const auto &source : graph.sources) {
    INGOT_ASSIGN(int64_t value, source->origin == schema::Origin::Derived
                                    ? artifact::evaluate(source->value.get(), dimensions)
                                    : readInput(*source));
    dimensions.push_back(value);
  }
  return dimensions;
}

Status checkRequirements(const schema::PlainGraphT &graph, const Dimensions &dimensions) {
  for (const auto &requirement : graph.requirements) {
    INGOT_ASSIGN(int64_t condition, artifact::evaluate(requirement->condition.get(), dimensions));
    if (condition < 0)
      return fail("{}", explain(*requirement, dimensions));
  }
  return {};
}

bool fits(const schema::VariantT &variant, const Dimensions &dimensions) {
  return std::ranges::all_of(variant.limits, [&](const auto &limit) {
    return dimensions[limit->dimension] <= limit->maximum;
  });
}

const schema::VariantT &firstFitting(const schema::EntryPointT &entry,
                                     const Dimensions &dimensions) {
  return **std::ranges::find_if(entry.variants,
                                [&](const auto &variant) { return fits(*variant, dimensions); });
}

Result<uint64_t> evaluateBytes(std::string_view name, const schema::ExpressionT *bytes,
                               const Dimensions &dimensions) {
  Result<int64_t> value = artifact::evaluate(bytes, dimensions);
  if (!value)
    return fail("cannot size the buffer '{}': {}", name, value.error().message);
  if (static_cast<uint64_t>(*value) > maxBufferBytes)
    return fail("the buffer '{}' would take {} bytes", name, *value);
  return *value;
}

Result<uint64_t> bufferBytes(std::span<const std::unique_ptr<schema::BufferT>> buffers,
                             std::string_view name, const Dimensions &dimensions) {
  for (const auto &buffer : buffers)
    if (buffer->name == name)
      return evaluateBytes(name, buffer->bytes.get(), dimensions);
  return 0;
}

Result<uint64_t> scratchBytes(const schema::EntryPointT &entry, const schema::VariantT &variant,
                              const Dimensions &dimensions) {
  INGOT_ASSIGN(uint64_t bytes, evaluateBytes("scratch", variant.scratch_bytes.get(), dimensions));
  return std::max<uint64_t>(bytes, entry.graph ? sizeof(int32_t) : 0);
}

std::vector<uint64_t> weightSizes(const schema::HeaderT &header, const EntryPoints &entries) {
  std::vector<uint64_t> sizes(header.weights.size());
  for (const schema::EntryPointT *entry : entries)
    for (const auto &variant : entry->variants)
      for (const auto &launch : variant->launches)
        for (const auto &argument : launch->arguments)
          if (argument->kind == schema::ArgumentKind::Weight)
            sizes[argument->index] = header.weights[argument->index]->data->size();
  return sizes;
}

uint64_t weightBytes(const schema::HeaderT &header, const EntryPoints &entries) {
  std::vector<uint64_t> sizes = weightSizes(header, entries);
  return std::reduce(sizes.begin(), sizes.end());
}

std::string explain(const schema::RefusalT &refusal, const Dimensions &dimensions) {
  // The name of a node comes first, and may itself hold braces.
  std::string message = refusal.message;
  size_t place = message.size();
  for (size_t index = refusal.shown.size(); index-- > 0;) {
    place = message.rfind("{}", place);
    if (place == std::string::npos)
      break;
    Result<int64_t> value = artifact::evaluate(refusal.shown[index].get(), dimensions);
    message.replace(place, 2, value ? std::to_string(*value) : "too many");
  }
  return "the inputs do not fit " + message;
}

} // namespace ingot::exec
