#include "formats/vocabulary/SentenceModules.h"

#include "formats/safetensors/Config.h"
#include "formats/vocabulary/Building.h"
#include "support/json/Json.h"
#include "support/weights/Placeholder.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

namespace ingot {
namespace {

namespace fs = std::filesystem;
using schema::Pooling;

constexpr size_t maxModuleValues = 1024;

struct Mode {
  Pooling pooling;
  /// As the value of `pooling_mode`.
  std::string_view name;
  /// The flag that files from before that key have.
  std::string_view flag;
};

constexpr auto modes = std::to_array<Mode>({
    {Pooling::First, "cls", "pooling_mode_cls_token"},
    {Pooling::Maximum, "max", "pooling_mode_max_tokens"},
    {Pooling::Mean, "mean", "pooling_mode_mean_tokens"},
    {Pooling::MeanSqrtLength, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {Pooling::WeightedMean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {Pooling::Last, "lasttoken", "pooling_mode_lasttoken"},
});

/// The names of the modes that are on.
Result<std::vector<std::string>> readModes(const Metadata &settings) {
  if (Result<std::string> name = settings.get<std::string>("pooling_mode"))
    return std::vector{*name};
  if (settings.contains("pooling_mode"))
    return settings.get<std::vector<std::string>>("pooling_mode");
  std::vector<std::string> names;
  for (const std::string &key : std::views::keys(settings.entries())) {
    if (!key.starts_with("pooling_mode_"))
      continue;
    INGOT_ASSIGN(bool isOn, settings.get<bool>(key));
    if (isOn)
      names.push_back(key);
  }
  if (names.empty())
    names.emplace_back("mean");
  return names;
}

} // namespace

/// The classes have moved between the library's packages.
bool SentenceModules::Module::is(std::string_view name) const {
  return type.starts_with("sentence_transformers.") && type.substr(type.rfind('.') + 1) == name;
}

Result<SentenceModules> SentenceModules::open(const fs::path &folder,
                                              std::vector<fs::path> &inputs) {
  SentenceModules sentence(folder, inputs);
  fs::path path = folder / moduleListFile;
  if (!isPresent(path)) {
    sentence.modules = {
        {"sentence_transformers.Transformer", folder},
        {"sentence_transformers.Pooling", (folder / usualPoolingFile).parent_path()}};
    return sentence;
  }
  inputs.push_back(path);
  INGOT_ASSIGN(MappedFile file, openDownloaded(path));
  INGOT_ASSIGN(nlohmann::json list,
               parseJson(file.text(), path.string(), {.maxValues = maxModuleValues}));
  for (nlohmann::json &entry : list) {
    if (!list.is_array() || !entry.is_object() || !entry["type"].is_string() ||
        !entry["path"].is_string())
      return fail("{} should be a list of modules, each with a type and a path", path.string());
    sentence.modules.push_back(
        {entry["type"].get<std::string>(), folder / entry["path"].get<std::string>()});
  }
  return sentence;
}

Result<Metadata> SentenceModules::readSettings(const fs::path &path) {
  if (!isPresent(path))
    return Metadata(path.string(), {});
  inputs->push_back(path);
  INGOT_ASSIGN(Config config, readConfig(path));
  return Metadata(path.string(), std::move(config.entries));
}

Status SentenceModules::prepareText(schema::VocabularyT &vocabulary) {
  // Early versions named the file after the architecture.
  for (std::string_view name :
       {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}) {
    fs::path path = (modules.empty() ? folder : modules.front().folder) /
                    fmt::format("sentence_{}_config.json", name);
    if (!isPresent(path))
      continue;
    INGOT_ASSIGN(Metadata settings, readSettings(path));
    INGOT_ASSIGN(bool lowercases, settings.get<bool>("do_lower_case", false));
    TextStepList &steps = vocabulary.normalizers;
    constexpr auto lowercase = schema::TextStepKind::Lowercase;
    if (lowercases && std::ranges::count(steps, lowercase, &schema::TextStepT::kind) == 0) {
      addStep(steps, lowercase, {});
      std::ranges::rotate(steps, steps.end() - 1);
    }
    break;
  }
  return {};
}

/// `include_prompt` needs no reading: it leaves out a prompt that is given apart from its text, and
/// the server has none.
Result<Pooling> SentenceModules::readPooling(const Module &module) {
  fs::path path = module.folder / "config.json";
  if (!isPresent(path))
    return fail("{} is missing, so the model's pooling is unknown", path.string());
  INGOT_ASSIGN(Metadata settings, readSettings(path));
  INGOT_ASSIGN(std::vector<std::string> names, readModes(settings));
  for (const Mode &mode : modes)
    if (names.size() == 1 && (names.front() == mode.name || names.front() == mode.flag))
      return mode.pooling;
  return fail("{}: pooling by '{}' is not supported", path.string(), fmt::join(names, "' and '"));
}

Result<Pooling> SentenceModules::pooling() {
  std::string list = (folder / moduleListFile).string();
  Pooling pooling = Pooling::Undeclared;
  for (const Module &module : modules) {
    if (module.is("Pooling") && pooling == Pooling::Undeclared) {
      INGOT_ASSIGN(pooling, readPooling(module));
    } else if (module.is("Normalize")) {
      // The server scales every vector to length 1, but not those of single tokens.
      INGOT_ASSIGN(Metadata settings, readSettings(module.folder / "config.json"));
      INGOT_ASSIGN(auto input, settings.get<std::string>("module_input_name", ""));
      if (input == "token_embeddings" && pooling == Pooling::Undeclared)
        return fail("{}: the module {} on token_embeddings is not supported", list, module.type);
    } else if (!module.is("Dropout") && !(module.is("Transformer") && &module == &modules[0])) {
      return fail("{}: the module {} is not supported, and the graph has no output "
                  "'sentence_embedding' that includes it",
                  list, module.type);
    }
  }
  if (pooling == Pooling::Undeclared)
    return fail("{} has no Pooling module, so the model gives no single vector for a text", list);
  return pooling;
}

Status SentenceModules::refuseOtherSettings() {
  INGOT_ASSIGN(Metadata settings, readSettings(folder / "config_sentence_transformers.json"));
  if (settings.contains("truncate_dim"))
    return fail("{}: truncate_dim is not supported; a request can give `dimensions`",
                settings.file());
  INGOT_ASSIGN(auto name, settings.get<std::string>("default_prompt_name", ""));
  std::ranges::transform(name, name.begin(), [](uint8_t byte) { return std::tolower(byte); });
  INGOT_ASSIGN(auto prompt, settings.get<std::string>("prompts." + name, ""));
  if (!prompt.empty())
    return fail("{}: default_prompt_name is not supported; a client can start its texts with '{}'",
                settings.file(), prompt);
  return {};
}

} // namespace ingot
