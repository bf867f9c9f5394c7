// What can be asked of an entry point without a device: its variant and its sizes.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/Result.h"

#include <functional>
#include <span>

namespace ingot::exec {

/// A value for each of an entry point's dimensions.
using Dimensions = std::vector<int64_t>;
/// Those of one rank.
using EntryPoints = std::vector<const schema::EntryPointT *>;

/// No GPU comes near this, and sums of sizes below it cannot overflow.
inline constexpr uint64_t maxBufferBytes = uint64_t{1} << 50;

/// Null if the rank has none of that name.
const schema::EntryPointT *findEntryPoint(const schema::RankT &rank, std::string_view name);

/// Binds an entry point's dimensions by name, once, to those that its caller has values for.
class NamedDimensions {
public:
  static Result<NamedDimensions> match(const schema::EntryPointT &entry,
                                       std::span<const std::string> names);

  /// The position among the caller's names of one of the entry point's dimensions.
  size_t nameOf(size_t dimension) const { return positions[dimension]; }

  /// `valueOf` takes such a position.
  template <class ValueOf>
  Dimensions values(const ValueOf &valueOf) const {
    Dimensions dimensions;
    dimensions.reserve(positions.size());
    for (size_t position : positions)
      dimensions.push_back(valueOf(position));
    return dimensions;
  }

private:
  std::vector<size_t> positions;
};

/// A plain graph's dimensions come from its inputs, which `readInput` looks at, or from each other.
using InputReader = std::function<Result<int64_t>(const schema::DimensionSourceT &)>;
Result<Dimensions> deriveDimensions(const schema::PlainGraphT &graph, const InputReader &readInput);
Status checkRequirements(const schema::PlainGraphT &graph, const Dimensions &dimensions);

bool fits(const schema::VariantT &variant, const Dimensions &dimensions);
const schema::VariantT &firstFitting(const schema::EntryPointT &entry,
                                     const Dimensions &dimensions);

/// At most `maxBufferBytes`. An error has the name.
Result<uint64_t> evaluateBytes(std::string_view name, const schema::ExpressionT *bytes,
                               const Dimensions &dimensions);
/// The size of the input or output of that name; 0 if there is none.
Result<uint64_t> bufferBytes(std::span<const std::unique_ptr<schema::BufferT>> buffers,
                             std::string_view name, const Dimensions &dimensions);
/// With room for a fault, where kernels report one.
Result<uint64_t> scratchBytes(const schema::EntryPointT &entry, const schema::VariantT &variant,
                              const Dimensions &dimensions);

/// For each weight of the artifact its size, or 0 if none of the entry points reads it.
std::vector<uint64_t> weightSizes(const schema::HeaderT &header, const EntryPoints &entries);
uint64_t weightBytes(const schema::HeaderT &header, const EntryPoints &entries);

/// The message with its numbers filled in.
std::string explain(const schema::RefusalT &refusal, const Dimensions &dimensions);

} // namespace ingot::exec
