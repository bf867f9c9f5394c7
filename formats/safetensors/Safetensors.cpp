#include "formats/safetensors/Safetensors.h"

#include "formats/safetensors/PackedLayers.h"
#include "support/json/Json.h"
#include "support/weights/Overlaps.h"
#include "support/weights/Placeholder.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>
#include <set>

namespace ingot {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

struct StoredFiles {
  bool skips(std::string_view name) const { return !skipped.empty() && name.starts_with(skipped); }

  std::string_view skipped;
  StoredTensors tensors;
  std::vector<fs::path> inputs;
};

Result<std::vector<int64_t>> readSizes(const Json &entry, const char *field) {
  auto sizes = entry.find(field);
  auto isSize = [](const Json &item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  if (sizes == entry.end() || !sizes->is_array() || !std::ranges::all_of(*sizes, isSize))
    return fail("needs an array of sizes as its '{}'", field);
  return sizes->get<std::vector<int64_t>>();
}

Result<StoredTensor> readTensor(const MappedFile &file, uint64_t dataStart, const Json &entry) {
  auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string())
    return fail("needs a string as its 'dtype'");
  auto type = parseWeightType(dtype->get<std::string>());
  if (*dtype != "I32" && (!type || isQuantized(*type)))
    return fail("has the type {}, which is not supported; these are: F32, F16, BF16, F8_E4M3, "
                "F8_E5M2",
                dtype->get<std::string>());
  INGOT_ASSIGN(std::vector<int64_t> shape, readSizes(entry, "shape"));
  INGOT_ASSIGN(std::vector<int64_t> range, readSizes(entry, "data_offsets"));
  if (range.size() != 2)
    return fail("has {} 'data_offsets', expected 2", range.size());
  // An I32 is as wide as an F32.
  uint64_t offset = dataStart + range[0];
  INGOT_ASSIGN(Tensor tensor, mapTensor(file, offset, type.value_or(WeightType::F32), shape));
  int64_t size = tensor.rows() * tensor.rowBytes();
  if (size != range[1] - range[0])
    return fail("has {} bytes, but its shape and type need {}", range[1] - range[0], size);
  return StoredTensor{type, std::move(shape), file, file.bytes().subspan(offset, size)};
}

Status addFile(const fs::path &path, StoredFiles &result) {
  INGOT_ASSIGN(MappedFile file, openDownloaded(path));
  uint64_t headerBytes = 0;
  if (file.text().size() <= sizeof headerBytes)
    return fail("{} is truncated: it has only {} bytes", path.string(), file.text().size());
  std::memcpy(&headerBytes, file.text().data(), sizeof headerBytes);
  std::string_view rest = file.text().substr(sizeof headerBytes);
  if (!rest.starts_with('{'))
    return fail("{} is not a safetensors file: no JSON header follows its first 8 bytes",
                path.string());
  if (headerBytes > rest.size())
    return fail("{} is truncated: its header needs {} bytes, but the file has {} bytes",
                path.string(), headerBytes, file.text().size());

  std::string_view text = rest.substr(0, headerBytes);
  // A header may be padded with NULs, in place of the format's spaces.
  if (text.size() <= JsonLimits().maxBytes)
    text = text.substr(0, text.find_last_not_of('\0') + 1);
  INGOT_ASSIGN(Json header, parseJsonObject(text, "the header of " + path.string()));
  std::vector<TensorExtent> extents;
  for (const auto &[name, entry] : header.items()) {
    if (name == "__metadata__" || result.skips(name))
      continue;
    auto tensor = readTensor(file, sizeof headerBytes + headerBytes, entry);
    if (!tensor)
      return fail("{}: the tensor '{}' {}", path.string(), name, tensor.error().message);
    auto [entered, isNew] = result.tensors.emplace(name, std::move(*tensor));
    if (!isNew)
      return fail("{}: the tensor '{}' is in another shard too", path.string(), name);
    std::span<const std::byte> bytes = entered->second.bytes;
    extents.push_back({entered->first, uint64_t(bytes.data() - file.bytes().data()), bytes.size()});
  }
  result.inputs.push_back(path);
  return refuseOverlaps(path, std::move(extents));
}

Status addShards(const fs::path &indexPath, StoredFiles &result) {
  INGOT_ASSIGN(MappedFile file, openDownloaded(indexPath));
  INGOT_ASSIGN(Json index, parseJsonObject(file.text(), indexPath.string()));
  result.inputs.push_back(indexPath);
  const Json &shardOfTensor = index["weight_map"];
  if (!shardOfTensor.is_object() || !std::ranges::all_of(shardOfTensor, &Json::is_string))
    return fail("{}: 'weight_map' should be an object that gives each tensor's file",
                indexPath.string());

  std::set<fs::path> shards;
  for (const Json &shard : shardOfTensor)
    shards.insert(fs::path(shard.get<std::string>()).lexically_normal());
  for (const fs::path &shard : shards) {
    if (shard.empty() || shard.is_absolute() || *shard.begin() == "..")
      return fail("{}: the shard '{}' is not in the model's folder", indexPath.string(),
                  shard.string());
    INGOT_TRY(addFile(indexPath.parent_path() / shard, result));
  }
  for (const auto &[name, shard] : shardOfTensor.items())
    if (!result.tensors.contains(name) && !result.skips(name))
      return fail("{} lists the tensor '{}', but {} does not hold it", indexPath.string(), name,
                  shard.get<std::string>());
  return {};
}

Status addFolder(const fs::path &folder, StoredFiles &result) {
  std::error_code error;
  std::set<fs::path> files;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error))
    files.insert(entry->path());
  if (error)
    return fail("cannot list {}: {}", folder.string(), error.message());

  if (fs::path single = folder / "model.safetensors"; files.contains(single))
    return addFile(single, result);
  if (fs::path index = folder / "model.safetensors.index.json"; files.contains(index))
    return addShards(index, result);
  // Quantizers name the index after their settings.
  auto isIndex = [](const fs::path &file) {
    return file.native().ends_with(".safetensors.index.json");
  };
  if (std::ranges::count_if(files, isIndex) == 1)
    return addShards(*std::ranges::find_if(files, isIndex), result);
  std::erase_if(files, [](const fs::path &file) { return file.extension() != ".safetensors"; });
  if (files.empty())
    return fail("{} holds no .safetensors file; other formats, such as pytorch_model.bin, are "
                "not supported",
                folder.string());
  if (files.size() > 1)
    return fail("{} holds {} .safetensors files but no model.safetensors.index.json",
                folder.string(), files.size());
  return addFile(*files.begin(), result);
}

Result<Weights> toWeights(StoredTensors stored,
                          const std::optional<QuantizationSettings> &settings) {
  Weights weights;
  if (settings) {
    INGOT_ASSIGN(weights, takePackedLayers(stored, *settings));
  }
  for (const auto &[name, tensor] : stored) {
    if (!tensor.floatType)
      return fail("the tensor '{}' has the type I32, which is only for the layers of a folder with "
                  "GPTQ's or AWQ's 'quantization_config'",
                  name);
    uint64_t offset = tensor.bytes.data() - tensor.file.bytes().data();
    INGOT_ASSIGN(Tensor mapped, mapTensor(tensor.file, offset, *tensor.floatType, tensor.shape));
    if (!weights.emplace(name, std::move(mapped)).second)
      return fail("the tensor '{}' is stored both as floats and quantized", name);
  }
  return weights;
}

} // namespace

Result<WeightFiles> readSafetensors(const fs::path &path, std::string_view skipped) {
  StoredFiles stored = {skipped};
  std::optional<QuantizationSettings> settings;
  if (std::error_code reportedOnOpening; fs::is_directory(path, reportedOnOpening)) {
    INGOT_ASSIGN(settings, readQuantizationSettings(path));
    if (settings)
      stored.inputs = settings->inputs;
    INGOT_TRY(addFolder(path, stored));
  } else {
    INGOT_TRY(addFile(path, stored));
  }
  Result<Weights> weights = toWeights(std::move(stored.tensors), settings);
  if (!weights)
    return fail("{}: {}", path.string(), weights.error().message);
  return WeightFiles{std::move(*weights), std::move(stored.inputs)};
}

} // namespace ingot
