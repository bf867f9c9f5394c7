#include "compiler/description/ModelDescription.h"

#include "compiler/description/Extensions.h"
#include "compiler/description/FolderHyperparameters.h"
#include "compiler/description/FolderTensors.h"
#include "compiler/description/GgufHyperparameters.h"
#include "formats/safetensors/Safetensors.h"
#include "support/Extension.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot {
namespace {

namespace fs = std::filesystem;

// A path that cannot be examined is reported when it is opened.
fs::file_status statusOf(const fs::path &path) {
  std::error_code error;
  return fs::status(path, error);
}

Status withPath(const ModelDescription &model, const Status &status) {
  if (!status)
    return fail("{}: {}", model.path.string(), status.error().message);
  return {};
}

Status applyHook(Status (*hook)(ModelDescription &), ModelDescription &model) {
  return hook ? withPath(model, hook(model)) : Status();
}

Status prepareTensors(ModelDescription &model, const Conventions &conventions) {
  INGOT_TRY(withPath(model, splitJoinedTensors(model, conventions.joinings)));
  return applyHook(conventions.prepareTensors, model);
}

Result<ModelDescription> describeGguf(const fs::path &path, std::span<const Conventions> known) {
  ModelDescription model;
  model.path = path;
  INGOT_ASSIGN(model.gguf, GgufFile::open(path));
  const Metadata &metadata = model.gguf->metadata();
  INGOT_ASSIGN(model.architecture, metadata.get<std::string>("general.architecture"));
  if (model.architecture == "clip")
    return fail("{} is an image encoder; compile its text model, and name this file with --mmproj",
                path.string());
  auto conventions = std::ranges::find(known, model.architecture, &Conventions::architecture);
  if (conventions == known.end()) {
    std::vector<std::string_view> names;
    for (const Conventions &each : known)
      if (!each.onlyDrafts)
        names.push_back(each.architecture);
    return fail("{}: the architecture '{}' is not supported; these are: {}", path.string(),
                model.architecture, fmt::join(names, ", "));
  }
  INGOT_TRY(refuseExtensionKeys(metadata));
  INGOT_ASSIGN(model.weights, model.gguf->weights());
  if (model.weights.empty())
    return fail("{} has no tensors; it may hold only a vocabulary", path.string());
  model.inputs = model.gguf->paths();
  INGOT_ASSIGN(model.name,
               metadata.get<std::string>("general.name", model.inputs.front().stem().string()));
  INGOT_ASSIGN(model.hyperparameters, readGgufHyperparameters(metadata, *conventions));
  INGOT_TRY(prepareTensors(model, *conventions));
  return model;
}

struct FolderKind {
  const Conventions *conventions;
  const FolderType *type;
};

Result<FolderKind> findFolderKind(const Config &config, const fs::path &configPath,
                                  std::span<const Conventions> known) {
  Metadata metadata(configPath.string(), config.entries);
  INGOT_ASSIGN(std::string modelType, metadata.get<std::string>("model_type"));
  std::vector<std::string_view> names;
  for (const Conventions &conventions : known) {
    for (const FolderType &type : conventions.folderTypes) {
      if (type.modelType == modelType &&
          (type.markingKey.empty() || metadata.contains(type.markingKey)))
        return FolderKind{&conventions, &type};
      if (!conventions.onlyDrafts)
        names.push_back(type.modelType);
    }
  }
  return fail("{}: the architecture '{}' (its 'model_type') is not supported; these are: {}",
              configPath.string(), modelType, fmt::join(names, ", "));
}

/// The hub's cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
std::string nameOfFolder(const fs::path &path) {
  std::error_code error;
  fs::path folder = fs::canonical(path, error);
  std::string repository = folder.parent_path().parent_path().filename().string();
  if (repository.starts_with("models--"))
    return repository.substr(repository.rfind("--") + 2);
  return folder.filename().string();
}

Status takeFolderTensors(ModelDescription &model, Weights stored, const Conventions &conventions) {
  auto weights =
      toGgufTensors(std::move(stored), conventions, model.hyperparameters.layers.front().headSize);
  if (!weights)
    return fail("{}: {}", model.path.string(), weights.error().message);
  model.weights = std::move(*weights);
  return applyHook(conventions.convertFolderTensors, model);
}

Result<ModelDescription> describeFolder(const fs::path &folder,
                                        std::span<const Conventions> known) {
  fs::path configPath = folder / "config.json";
  if (!fs::exists(statusOf(configPath)))
    return fail("{} has no config.json, so it is not a Hugging Face model; for a GGUF, name the "
                "file itself",
                folder.string());
  INGOT_ASSIGN(Config config, readConfig(configPath));
  INGOT_ASSIGN(FolderKind kind, findFolderKind(config, configPath, known));
  const Conventions &conventions = *kind.conventions;
  INGOT_TRY(refuseExtensionFiles(folder));
  INGOT_ASSIGN(FolderSettings settings,
               readFolderSettings(config, configPath.string(), conventions, *kind.type));
  INGOT_ASSIGN(WeightFiles stored, readSafetensors(folder, conventions.unreadFolderPrefix));

  ModelDescription model;
  model.path = folder;
  model.name = nameOfFolder(folder);
  model.architecture = conventions.architecture;
  model.hyperparameters = std::move(settings.hyperparameters);
  model.nameInFile = std::bind(toFolderName, std::placeholders::_1, conventions);
  model.inputs = std::move(stored.inputs);
  model.inputs.insert(model.inputs.begin(), configPath);

  if (std::string_view prefix = conventions.folderDraftPrefix; !prefix.empty())
    for (const auto &[name, tensor] : stored.weights)
      if (std::string_view bare = withoutWrappers(name, conventions); bare.starts_with(prefix))
        model.draftTensors.emplace(bare.substr(prefix.size()), tensor);
  INGOT_TRY(takeFolderTensors(model, std::move(stored.weights), conventions));
  for (const auto &[tensor, key] : settings.promisedTensors)
    if (!model.weights.contains(tensor))
      return fail("{}: the tensor '{}' is missing, though '{}' in config.json calls for it",
                  folder.string(), model.nameInFile(tensor), key);
  INGOT_TRY(prepareTensors(model, conventions));
  return model;
}

Result<bool> isFolderOfKnownKind(const fs::path &path, std::span<const Conventions> known) {
  fs::path configPath = path / "config.json";
  if (!fs::exists(statusOf(configPath)))
    return false;
  INGOT_ASSIGN(Config config, readConfig(configPath));
  return findFolderKind(config, configPath, known).has_value();
}

} // namespace

Status ModelDescription::checkShape(const std::string &tensor,
                                    const std::vector<int64_t> &shape) const {
  auto found = weights.find(tensor);
  if (found == weights.end())
    return fail("the tensor '{}' is missing", nameInFile(tensor));
  if (found->second.shape != shape)
    return fail("the tensor '{}' has the shape [{}], but the hyperparameters call for [{}]",
                nameInFile(tensor), fmt::join(found->second.shape, ", "), fmt::join(shape, ", "));
  return {};
}

Result<ModelDescription> describeModel(const fs::path &path, std::span<const Conventions> known) {
  if (fs::is_directory(statusOf(path)))
    return describeFolder(path, known);
  bool belongsToFolder = hasExtension(path, ".safetensors") || hasExtension(path, ".json");
  if (belongsToFolder && fs::exists(statusOf(path)))
    return fail("{} is only a part of a model; name the folder that holds config.json and the "
                ".safetensors files",
                path.string());
  return describeGguf(path, known);
}

Result<ModelDescription> describeDraftLayer(const ModelDescription &model,
                                            const Conventions &conventions) {
  ModelDescription draft;
  draft.path = model.path;
  draft.inputs = model.inputs;
  draft.name = model.name;
  draft.architecture = model.architecture;
  draft.hyperparameters = model.hyperparameters;
  draft.hyperparameters.layers = {model.hyperparameters.layers.back()};
  draft.hyperparameters.layers.front().isRecurrent = false;
  if (model.gguf) {
    draft.weights = model.draftTensors;
    draft.nameInFile = [index = model.hyperparameters.layers.size()](std::string_view name) {
      constexpr std::string_view first = "blk.0.";
      return fmt::format("blk.{}.{}", index,
                         name.substr(name.starts_with(first) ? first.size() : 0));
    };
  } else {
    Conventions own = conventions;
    own.folderPrefix = conventions.folderDraftPrefix;
    draft.nameInFile = std::bind(toFolderName, std::placeholders::_1, own);
    INGOT_TRY(takeFolderTensors(draft, model.draftTensors, conventions));
  }
  INGOT_TRY(prepareTensors(draft, conventions));
  return draft;
}

void addDraftWeights(WeightFiles &model, WeightFiles drafter) {
  for (auto &[name, tensor] : drafter.weights)
    model.weights.insert_or_assign(std::string(draftPrefix) + name, std::move(tensor));
  for (fs::path &input : drafter.inputs)
    if (std::ranges::count(model.inputs, input) == 0)
      model.inputs.push_back(std::move(input));
}

Result<WeightFiles> openWeights(const fs::path &path, std::span<const Conventions> known) {
  INGOT_ASSIGN(bool isModelFolder, isFolderOfKnownKind(path, known));
  if (isModelFolder) {
    INGOT_ASSIGN(ModelDescription model, describeFolder(path, known));
    return WeightFiles{std::move(model.weights), std::move(model.inputs)};
  }
  if (fs::is_directory(statusOf(path)) || hasExtension(path, ".safetensors"))
    return readSafetensors(path);
  INGOT_ASSIGN(GgufFile file, GgufFile::open(path));
  auto architecture = file.metadata().get<std::string>("general.architecture").value_or("");
  auto conventions = std::ranges::find(known, architecture, &Conventions::architecture);
  INGOT_ASSIGN(Weights weights, file.weights());
  if (conventions == known.end())
    return WeightFiles{std::move(weights), file.paths()};
  INGOT_TRY(refuseExtensionKeys(file.metadata()));
  // A module may be written for a model whose keys an import refuses, so they are read only if the
  // tensors depend on them.
  auto isJoined = [](const auto &entry) { return entry.first.ends_with(".attn_qkv.weight"); };
  if (!conventions->prepareTensors && std::ranges::none_of(weights, isJoined))
    return WeightFiles{std::move(weights), file.paths()};
  INGOT_ASSIGN(ModelDescription model, describeGguf(path, known));
  return WeightFiles{std::move(model.weights), std::move(model.inputs)};
}

} // namespace ingot
