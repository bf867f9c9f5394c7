#include "formats/gguf/GgufFile.h"

#include "support/weights/Overlaps.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ingot {
namespace {

struct GgmlType {
  uint32_t id;
  /// A type is supported if `parseWeightType` knows this name.
  std::string_view name;
};

constexpr auto ggmlTypes = std::to_array<GgmlType>(
    {{0, "F32"},     {1, "F16"},    {2, "Q4_0"},     {3, "Q4_1"},    {6, "Q5_0"},     {7, "Q5_1"},
     {8, "Q8_0"},    {9, "Q8_1"},   {10, "Q2_K"},    {11, "Q3_K"},   {12, "Q4_K"},    {13, "Q5_K"},
     {14, "Q6_K"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"},
     {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"},   {23, "IQ4_XS"}, {24, "I8"},      {25, "I16"},
     {26, "I32"},    {27, "I64"},   {28, "F64"},     {29, "IQ1_M"},  {30, "BF16"},    {34, "TQ1_0"},
     {35, "TQ2_0"},  {39, "MXFP4"}, {40, "NVFP4"},   {41, "Q1_0"}});

Result<WeightType> weightTypeOf(uint32_t id) {
  const auto *known = std::ranges::find(ggmlTypes, id, &GgmlType::id);
  std::string name = known == ggmlTypes.end() ? std::to_string(id) : std::string(known->name);
  if (auto type = parseWeightType(name))
    return *type;
  std::vector<std::string_view> supported;
  for (const GgmlType &type : ggmlTypes)
    if (parseWeightType(type.name))
      supported.push_back(type.name);
  return fail("has the weight type {}, which is not supported; these are: {}", name,
              fmt::join(supported, ", "));
}

/// Counted from 0.
struct PartNumber {
  int64_t index;
  int64_t count;

  bool operator==(const PartNumber &) const = default;
  std::string suffix() const { return fmt::format("-{:05}-of-{:05}", index + 1, count); }
};

Result<PartNumber> numberOf(const GgufPart &part) {
  INGOT_ASSIGN(int64_t index, part.metadata.get<int64_t>("split.no", 0));
  INGOT_ASSIGN(int64_t count, part.metadata.get<int64_t>("split.count", 1));
  // llama.cpp leaves a count of 0 in a file that it merged.
  if (count == 0)
    return PartNumber{0, 1};
  if (index < 0 || index >= count)
    return fail("{} is damaged: 'split.no' is {} and 'split.count' is {}", part.path.string(),
                index, count);
  return PartNumber{index, count};
}

Result<GgufPart> readSibling(const GgufPart &named, PartNumber own, PartNumber wanted) {
  std::string name = named.path.filename().string();
  size_t suffixStart = name.rfind(own.suffix());
  if (suffixStart == std::string::npos)
    return fail("{} is part {} of {}, but the others cannot be found: its name should end in "
                "'{}.gguf'",
                named.path.string(), own.index + 1, own.count, own.suffix());
  name.replace(suffixStart, own.suffix().size(), wanted.suffix());

  auto sibling = readGgufPart(named.path.parent_path() / name);
  if (!sibling)
    return fail("part {} of {}: {}", wanted.index + 1, wanted.count, sibling.error().message);
  INGOT_ASSIGN(PartNumber found, numberOf(*sibling));
  if (found != wanted)
    return fail("{} holds part {} of {}, expected part {} of {}", sibling->path.string(),
                found.index + 1, found.count, wanted.index + 1, wanted.count);
  return sibling;
}

Status addTensors(const GgufPart &part, Weights &weights) {
  std::vector<TensorExtent> extents;
  for (const GgufTensorInfo &info : part.tensors) {
    auto tensor = weightTypeOf(info.ggmlType).and_then([&](WeightType type) {
      return mapTensor(part.file, info.offset, type, info.shape);
    });
    if (!tensor)
      return fail("{}: the tensor '{}' {}", part.path.string(), info.name, tensor.error().message);
    extents.push_back({info.name, info.offset, uint64_t(tensor->rows() * tensor->rowBytes())});
    if (!weights.emplace(info.name, std::move(*tensor)).second)
      return fail("{}: the tensor '{}' appears twice", part.path.string(), info.name);
  }
  return refuseOverlaps(part.path, std::move(extents));
}

} // namespace

Result<GgufFile> GgufFile::open(const std::filesystem::path &path) {
  INGOT_ASSIGN(GgufPart named, readGgufPart(path));
  INGOT_ASSIGN(PartNumber own, numberOf(named));
  GgufFile file;
  for (int64_t index = 0; index < own.count; ++index) {
    if (index == own.index)
      continue;
    INGOT_ASSIGN(GgufPart sibling, readSibling(named, own, {index, own.count}));
    file.parts.push_back(std::move(sibling));
  }
  file.parts.insert(file.parts.begin() + own.index, std::move(named));
  return file;
}

Result<Weights> GgufFile::weights() const {
  // The format lets a type's blocks change with this number while the type keeps its name.
  constexpr int64_t knownBlocks = 2;
  INGOT_ASSIGN(int64_t version,
               metadata().get<int64_t>("general.quantization_version", knownBlocks));
  if (version != knownBlocks)
    return fail("{}: 'general.quantization_version' is {}, and only {} is supported",
                metadata().file(), version, knownBlocks);
  Weights weights;
  for (const GgufPart &part : parts)
    INGOT_TRY(addTensors(part, weights));
  if (parts.size() > 1) {
    INGOT_ASSIGN(int64_t expected, metadata().get<int64_t>("split.tensors.count"));
    if (expected != std::ssize(weights))
      return fail("{}: its {} parts hold {} tensors, but 'split.tensors.count' is {}",
                  metadata().file(), parts.size(), weights.size(), expected);
  }
  return weights;
}

std::vector<std::filesystem::path> GgufFile::paths() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(parts.size());
  for (const GgufPart &part : parts)
    paths.push_back(part.path);
  return paths;
}

} // namespace ingot
