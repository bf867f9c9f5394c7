#include "compiler/hub/ModelFiles.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Regex.h>

using llvm::StringRef;
using llvm::sys::path::filename;
using llvm::sys::path::parent_path;

namespace ingot::hub {
namespace {

constexpr size_t mostListed = 40;

/// What all parts of a split GGUF have in common; any other name stays as it is.
std::string withoutPart(StringRef name) {
  return llvm::Regex("-[0-9]{5}-of-[0-9]{5}\\.gguf$").sub("", name);
}

bool isSettings(StringRef name) {
  return name.ends_with(".json") || name.ends_with(".jinja") || filename(name) == "merges.txt" ||
         filename(name) == "vocab.txt";
}

/// Mistral's repositories hold the same weights again under that name.
bool isWeights(StringRef name) {
  return name.ends_with(".safetensors") && !filename(name).starts_with("consolidated");
}

/// The folder of the model that a file of settings belongs to. Further chat templates have a folder
/// within it, and so has each module of sentence-transformers, such as 1_Pooling.
StringRef ownerOf(StringRef settings) {
  StringRef folder = parent_path(settings);
  bool isWithin =
      llvm::Regex("^(additional_chat_templates|[0-9]+_[A-Za-z]+)$").match(filename(folder));
  return isWithin ? parent_path(folder) : folder;
}

bool belongsTo(StringRef name, StringRef model) {
  if (model.ends_with_insensitive(".gguf"))
    return withoutPart(name) == withoutPart(model);
  StringRef folder = parent_path(name);
  auto isSettingsOf = [&](StringRef owner) {
    return isSettings(name) && (folder == owner || ownerOf(name) == owner);
  };
  // External data is named after its graph, and the settings lie beside it or a folder up.
  if (model.ends_with_insensitive(".onnx"))
    return name.starts_with(model) || isSettingsOf(parent_path(model)) ||
           isSettingsOf(parent_path(parent_path(model)));
  return name == model || isSettingsOf(model) || (folder == model && isWeights(name));
}

/// The GGUFs and graphs, each by its first part.
std::vector<std::string> singleModels(const std::vector<std::string> &available) {
  std::vector<std::string> models;
  for (StringRef name : available) {
    bool isModel = name.ends_with_insensitive(".gguf") || name.ends_with_insensitive(".onnx");
    if (isModel && (withoutPart(name) == name || name.contains("-00001-of-")))
      models.push_back(name.str());
  }
  return models;
}

Result<std::string> chooseModel(const std::vector<std::string> &available,
                                const std::string &wanted) {
  if (llvm::any_of(available, [&](StringRef name) {
        return name == wanted || (isWeights(name) && parent_path(name) == wanted);
      }))
    return wanted;
  std::vector<std::string> models = singleModels(available);
  if (wanted.empty() && models.size() == 1)
    return models.front();
  if (models.empty() && wanted.empty())
    return fail("has no safetensors, GGUF or ONNX file");
  models.resize(std::min(models.size(), mostListed));
  return fail("{}{}{}", wanted.empty() ? "has several models" : "has no file " + wanted,
              models.empty() ? "" : "; add /FILE for one of these:\n  ", fmt::join(models, "\n  "));
}

} // namespace

Result<Selection> selectFiles(const std::vector<std::string> &available,
                              const std::string &wanted) {
  Selection selection;
  INGOT_ASSIGN(selection.model, chooseModel(available, wanted));
  llvm::copy_if(available, std::back_inserter(selection.files),
                [&](StringRef name) { return belongsTo(name, selection.model); });
  return selection;
}

} // namespace ingot::hub
