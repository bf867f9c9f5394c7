// Reads a vocabulary from a Hugging Face folder: tokenizer.json, then the settings around it.
#include "formats/vocabulary/Building.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "formats/vocabulary/TokenizerJson.h"
#include "formats/vocabulary/TokenizerOverrides.h"
#include "support/MappedFile.h"
#include "support/json/Json.h"
#include "support/weights/Placeholder.h"
#include "text/Tokenizer.h"
#include "text/jinja/Limits.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <functional>
#include <set>

namespace ingot {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using schema::TokenType;
using schema::VocabularyT;

/// A special token is given as its spelling, or as an object with `content`.
std::optional<std::string> spellingOf(const json &token) {
  const json &spelling = token.is_object() ? member(token, "content") : token;
  return spelling.is_string() ? std::optional(spelling.get<std::string>()) : std::nullopt;
}

/// Reads `bos_token`, `eos_token` and the like, which transformers treats as added tokens.
/// One that is already known stays as it is.
Status readSpecialTokens(const json &settings, VocabularyT &vocabulary) {
  TokenIndex index(vocabulary.tokens);
  auto markSpecial = [&](const std::string &spelling) {
    std::optional<uint32_t> id = index.find(spelling);
    if (id && vocabulary.types[*id] == TokenType::Normal)
      vocabulary.types[*id] = TokenType::Control;
    return id;
  };
  // Each of these is a list of tokens, or an object with more named ones.
  auto named = settings.get<json::object_t>();
  for (const char *key :
       {"additional_special_tokens", "extra_special_tokens", "model_specific_special_tokens"}) {
    const json &tokens = member(settings, key);
    for (const json &token : tokens)
      if (std::optional<std::string> spelling = spellingOf(token))
        markSpecial(*spelling);
    if (tokens.is_object())
      named.merge(tokens.get<json::object_t>());
  }

  std::set<std::string> known;
  for (const auto &variable : vocabulary.template_variables)
    known.insert(variable->name);
  for (const auto &[name, token] : named) {
    std::optional<std::string> spelling = spellingOf(token);
    if (!name.ends_with("_token") || !spelling || spelling->empty() || !known.insert(name).second)
      continue;
    INGOT_TRY(setNamedText(vocabulary.template_variables, name, *spelling));
    std::optional<uint32_t> id = markSpecial(*spelling);
    if (name != "bos_token" && name != "eos_token")
      continue;
    if (!id)
      return fail("{} is '{}', which is not in tokenizer.json", name, *spelling);
    if (name == "eos_token")
      vocabulary.end_of_generation.push_back(*id);
    // The post-processor may already have said which token it adds.
    std::optional<uint32_t> &role = name == "bos_token" ? vocabulary.bos : vocabulary.eos;
    role = role.value_or(*id);
  }
  return {};
}

Status readChatTemplates(const json &settings, VocabularyT &vocabulary) {
  const json &templates = member(settings, "chat_template");
  if (templates.is_string())
    return setNamedText(vocabulary.chat_templates, "default", templates.get<std::string>());
  for (const json &entry : templates)
    INGOT_TRY(setNamedText(vocabulary.chat_templates, entry.at("name").get<std::string>(),
                           entry.at("template").get<std::string>()));
  return {};
}

/// The settings may list added tokens that tokenizer.json lacks.
Status readMoreAddedTokens(const json &settings, VocabularyT &vocabulary) {
  const json &tokens = member(settings, "added_tokens_decoder");
  if (tokens.is_null())
    return {};
  for (const auto &[key, token] : tokens.get_ref<const json::object_t &>()) {
    uint32_t id = 0;
    auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || end != key.data() + key.size())
      return fail("added_tokens_decoder has the key '{}', which is not a token id", key);
    TokenType type = id < vocabulary.types.size() ? vocabulary.types[id] : TokenType::Unused;
    if (type != TokenType::Control && type != TokenType::UserDefined)
      INGOT_TRY(readAddedToken(id, token, vocabulary));
  }
  return {};
}

Status readTokenizerSettings(const fs::path &folder, const json &settings,
                             VocabularyT &vocabulary) {
  INGOT_TRY(readMoreAddedTokens(settings, vocabulary));
  INGOT_TRY(applyOverrides(settings, folder, vocabulary));
  INGOT_TRY(readSpecialTokens(settings, vocabulary));
  if (const json &adds = member(settings, "add_bos_token"); !adds.is_null())
    vocabulary.add_bos = adds.get<bool>();
  if (const json &adds = member(settings, "add_eos_token"); !adds.is_null())
    vocabulary.add_eos = adds.get<bool>();
  return readChatTemplates(settings, vocabulary);
}

Status readEndTokens(const json &settings, VocabularyT &vocabulary) {
  // Iterating over a single number yields that number.
  for (const json &entry : member(settings, "eos_token_id")) {
    INGOT_ASSIGN(int64_t id, readInteger(entry));
    if (static_cast<uint64_t>(id) >= vocabulary.tokens.size())
      return fail("eos_token_id has {}, but there are {} tokens", id, vocabulary.tokens.size());
    vocabulary.end_of_generation.push_back(id);
  }
  return {};
}

struct JsonFile {
  std::string_view name;
  std::function<Status(const json &, VocabularyT &)> read;
};

/// Those that the folder has, in the order of reading.
std::vector<JsonFile> jsonFiles(const fs::path &folder) {
  // As in transformers, config.json's often stale ids count only when there are no others.
  bool hasGenerationConfig = isPresent(folder / "generation_config.json");
  std::vector<JsonFile> files = {
      {"tokenizer.json", readTokenizerJson},
      {"chat_template.json", readChatTemplates},
      {"tokenizer_config.json", std::bind_front(readTokenizerSettings, folder)},
      {"special_tokens_map.json", readSpecialTokens},
      {hasGenerationConfig ? "generation_config.json" : "config.json", readEndTokens},
  };
  std::erase_if(files, [&](const JsonFile &file) { return !isPresent(folder / file.name); });
  return files;
}

Status readJsonFile(const fs::path &path, const JsonFile &kind, VocabularyT &vocabulary) {
  INGOT_ASSIGN(MappedFile file, openDownloaded(path));
  INGOT_ASSIGN(json document, parseJsonObject(file.text(), path.string()));
  try {
    if (Status status = kind.read(document, vocabulary); !status)
      return fail("{}: {}", path.string(), status.error().message);
  } catch (const json::exception &exception) {
    std::string_view message = exception.what();
    return fail("{}: {}", path.string(), message.substr(message.find(' ') + 1));
  }
  return {};
}

std::vector<fs::path> templateFiles(const fs::path &folder) {
  std::vector<fs::path> paths;
  std::error_code absent;
  for (const auto &entry : fs::directory_iterator(folder / "additional_chat_templates", absent))
    if (entry.path().extension() == ".jinja")
      paths.push_back(entry.path());
  std::ranges::sort(paths);
  if (isPresent(folder / "chat_template.jinja"))
    paths.push_back(folder / "chat_template.jinja");
  return paths;
}

Status refuseOtherFormats(const fs::path &folder) {
  for (std::string_view name : {"tokenizer.model", "vocab.json", "tekken.json", "vocab.txt"})
    if (isPresent(folder / name))
      return fail("{} has {} but no tokenizer.json, which is the one that ingot reads; "
                  "transformers writes it with AutoTokenizer's save_pretrained",
                  folder.string(), name);
  return {};
}

} // namespace

Result<std::optional<VocabularyT>> importVocabulary(const fs::path &folder) {
  if (!isPresent(folder / "tokenizer.json")) {
    INGOT_TRY(refuseOtherFormats(folder));
    return std::nullopt;
  }
  VocabularyT vocabulary;
  for (const JsonFile &kind : jsonFiles(folder))
    INGOT_TRY(readJsonFile(folder / kind.name, kind, vocabulary));
  for (const fs::path &path : templateFiles(folder)) {
    INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
    if (file.text().size() > jinja::maxSourceBytes)
      return fail("{} has {} bytes, and the limit is {}", path.string(), file.text().size(),
                  jinja::maxSourceBytes);
    std::string name = path.stem();
    if (Status status = setNamedText(vocabulary.chat_templates,
                                     name == "chat_template" ? "default" : name, file.text());
        !status)
      return fail("{}: {}", folder.string(), status.error().message);
  }
  completeEndsOfGeneration(vocabulary);
  if (Result<Tokenizer> tokenizer = Tokenizer::create(vocabulary); !tokenizer)
    return fail("{}: {}", (folder / "tokenizer.json").string(), tokenizer.error().message);
  return std::optional(std::move(vocabulary));
}

std::vector<fs::path> vocabularyFiles(const fs::path &folder) {
  if (!isPresent(folder / "tokenizer.json"))
    return {};
  std::vector<fs::path> paths = templateFiles(folder);
  for (const JsonFile &kind : jsonFiles(folder))
    paths.push_back(folder / kind.name);
  return paths;
}

} // namespace ingot
