// Reads a vocabulary from GGUF metadata. Where a key is absent, the default is llama.cpp's.
#include "formats/gguf/GgufFile.h"
#include "formats/vocabulary/Building.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "formats/vocabulary/Patterns.h"
#include "formats/vocabulary/WordPiece.h"
#include "text/Spelling.h"
#include "text/Tokenizer.h"

#include <algorithm>
#include <cctype>
#include <set>

namespace ingot {
namespace {

using schema::TextStepKind;
using schema::TokenType;
using schema::VocabularyT;

constexpr std::string_view prefixScheme = "metaspace.prepend_scheme";

class GgufVocabularyReader {
public:
  explicit GgufVocabularyReader(const Metadata &metadata) : metadata(metadata) {}

  Result<VocabularyT> read(std::string_view model) && {
    const std::map<std::string_view, Status (GgufVocabularyReader::*)()> readers = {
        {"bert", &GgufVocabularyReader::readWordPiece},
        {"gemma4", &GgufVocabularyReader::readGemma4},
        {"gpt2", &GgufVocabularyReader::readByteBpe},
        {"llama", &GgufVocabularyReader::readSentencePiece}};
    if (!readers.contains(model))
      return fail("{}: tokenizer.ggml.model is '{}'; 'llama' (SentencePiece), 'gpt2' "
                  "(byte-level BPE), 'bert' (WordPiece) and 'gemma4' are supported",
                  metadata.file(), model);
    INGOT_TRY(refuseNormalizers());
    INGOT_TRY(readNormalizers(model));
    INGOT_TRY(readTokens());
    INGOT_TRY((this->*readers.at(model))());
    INGOT_TRY(readSpecialTokens());
    // Gemma 4 needs its BOS, which its first GGUF files deny.
    vocabulary.add_bos |= model == "gemma4" && vocabulary.bos;
    INGOT_TRY(readEndsOfGeneration());
    INGOT_TRY(restorePhi3Flags());
    INGOT_TRY(readChatTemplates());
    INGOT_TRY(inFile(Tokenizer::create(vocabulary)));
    return std::move(vocabulary);
  }

private:
  template <class T>
  Result<T> inFile(Result<T> result) const {
    if (!result)
      return fail("{}: {}", metadata.file(), result.error().message);
    return result;
  }

  static std::string key(std::string_view name) { return fmt::format("tokenizer.ggml.{}", name); }

  Result<std::optional<uint32_t>> readId(std::string_view role,
                                         std::optional<uint32_t> fallback = std::nullopt) const {
    std::string name = key(fmt::format("{}_token_id", role));
    if (!metadata.contains(name))
      return fallback < vocabulary.tokens.size() ? fallback : std::nullopt;
    INGOT_ASSIGN(int64_t id, metadata.get<int64_t>(name));
    // Some converters write -1, signed or not, for a token that the model lacks.
    if (id == -1 || id == UINT32_MAX)
      return std::nullopt;
    if (static_cast<uint64_t>(id) >= vocabulary.tokens.size())
      return fail("{}: {} is {}, but there are {} tokens", metadata.file(), name, id,
                  vocabulary.tokens.size());
    return id;
  }

  Status refuseNormalizers() const {
    INGOT_ASSIGN(bool trims, metadata.get<bool>(key("remove_extra_whitespaces"), false));
    if (trims)
      return fail("{}: {} is not supported", metadata.file(), key("remove_extra_whitespaces"));
    INGOT_ASSIGN(auto map, metadata.get<std::vector<int64_t>>(key("precompiled_charsmap"), {}));
    if (!map.empty())
      return fail("{}: {} is not supported", metadata.file(), key("precompiled_charsmap"));
    const std::set<std::string> known = {key("normalizer.nfc"), key("normalizer.lowercase"),
                                         key("normalizer.strip_accents"), key(prefixScheme)};
    for (const auto &[name, value] : metadata.entries())
      if ((name.starts_with(key("normalizer.")) || name.starts_with(key("metaspace."))) &&
          !known.contains(name) && value != Metadata::Value(false))
        return fail("{}: {} is not supported", metadata.file(), name);
    return {};
  }

  /// The converter copies these from tokenizer.json, so they hold for every kind of tokenizer,
  /// though llama.cpp applies each to only some.
  Status readNormalizers(std::string_view model) {
    INGOT_ASSIGN(bool composes, metadata.get<bool>(key("normalizer.nfc"), false));
    if (composes)
      addStep(vocabulary.normalizers, TextStepKind::Nfc, {});
    if (model == "bert")
      return {};
    INGOT_ASSIGN(bool lowercases, metadata.get<bool>(key("normalizer.lowercase"), false));
    if (lowercases)
      addStep(vocabulary.normalizers, TextStepKind::Lowercase, {});
    // The file does not say whether characters are decomposed first.
    INGOT_ASSIGN(bool strips, metadata.get<bool>(key("normalizer.strip_accents"), false));
    if (strips)
      return fail("{}: {} is supported only for WordPiece", metadata.file(),
                  key("normalizer.strip_accents"));
    return {};
  }

  /// Where a space is put in front: "never", before the "first" piece of the input, or "always",
  /// which is also after each added token. The first that is `allowed` is the default.
  Result<std::string> readPrefixScheme(std::initializer_list<std::string_view> allowed) const {
    INGOT_ASSIGN(auto scheme,
                 metadata.get<std::string>(key(prefixScheme), std::string(*allowed.begin())));
    if (std::ranges::count(allowed, scheme) == 0)
      return fail("{}: {} is '{}', which is not supported for this tokenizer", metadata.file(),
                  key(prefixScheme), scheme);
    return scheme;
  }

  /// Spells spaces as the tokens do.
  void markSpaces(std::string_view scheme) {
    vocabulary.adds_leading_space = scheme != "never";
    if (scheme == "always")
      addStep(vocabulary.normalizers, TextStepKind::Prepend, {}, " ");
    addStep(vocabulary.normalizers, TextStepKind::Replace, " ", spaceMark);
    if (scheme == "first")
      addStep(vocabulary.normalizers, TextStepKind::EnsureFirstPrefix, {}, spaceMark);
  }

  Status readTokens() {
    INGOT_ASSIGN(vocabulary.tokens, metadata.get<std::vector<std::string>>(key("tokens")));
    std::vector<int64_t> normal(vocabulary.tokens.size(), static_cast<int>(TokenType::Normal));
    INGOT_ASSIGN(auto types, metadata.get<std::vector<int64_t>>(key("token_type"), normal));
    if (types.size() != vocabulary.tokens.size())
      return fail("{}: {} has {} entries for {} tokens", metadata.file(), key("token_type"),
                  types.size(), vocabulary.tokens.size());
    for (int64_t type : types) {
      if (type < 0 || type > static_cast<int>(TokenType::MAX))
        return fail("{}: {} has the unknown type {}", metadata.file(), key("token_type"), type);
      vocabulary.types.push_back(static_cast<TokenType>(type));
    }
    return {};
  }

  Status readSentencePiece() {
    vocabulary.algorithm = schema::TokenAlgorithm::SentencePiece;
    std::vector<double> zeros(vocabulary.tokens.size());
    INGOT_ASSIGN(auto scores, metadata.get<std::vector<double>>(key("scores"), zeros));
    vocabulary.scores.assign(scores.begin(), scores.end());

    INGOT_ASSIGN(bool addsSpace, metadata.get<bool>(key("add_space_prefix"), true));
    INGOT_ASSIGN(std::string scheme, readPrefixScheme({"always", "first", "never"}));
    markSpaces(addsSpace ? scheme : "never");

    INGOT_ASSIGN(vocabulary.unknown, readId("unknown", 0));
    INGOT_ASSIGN(vocabulary.bos, readId("bos", 1));
    INGOT_ASSIGN(vocabulary.eos, readId("eos", 2));
    vocabulary.fuse_unknown = true;
    vocabulary.add_bos = true;
    return {};
  }

  Status readByteBpe() {
    vocabulary.algorithm = schema::TokenAlgorithm::ByteBpe;
    INGOT_TRY(readPrefixScheme({"never"}));
    if (!metadata.contains(key("pre")))
      return fail("{}: {} is missing, so the file does not say how to split text; convert the "
                  "model again with a current llama.cpp",
                  metadata.file(), key("pre"));
    INGOT_ASSIGN(auto name, metadata.get<std::string>(key("pre")));
    INGOT_ASSIGN(NamedPreTokenizer preTokenizer, inFile(findPreTokenizer(name)));
    for (std::string_view pattern : preTokenizer.patterns) {
      INGOT_ASSIGN(std::string translated, toPcre(pattern));
      addStep(vocabulary.pre_tokenizers, TextStepKind::Isolate, translated);
    }
    vocabulary.ignore_merges = preTokenizer.ignoresMerges;
    vocabulary.add_bos = preTokenizer.addsBos;
    return readBpe();
  }

  Status readGemma4() {
    vocabulary.algorithm = schema::TokenAlgorithm::CharacterBpe;
    INGOT_ASSIGN(std::string scheme, readPrefixScheme({"never", "first"}));
    markSpaces(scheme);
    addStep(vocabulary.pre_tokenizers, TextStepKind::Isolate, R"(\n+)");
    INGOT_ASSIGN(vocabulary.unknown, readId("unknown"));
    INGOT_TRY(readBpe());
    return joinLineFeeds();
  }

  /// A run of line feeds that is a token becomes that token, whatever merges the file has.
  Status joinLineFeeds() {
    // Gemma has 31, and each pair may become a merge.
    constexpr size_t maxRuns = 256;
    std::map<size_t, uint32_t> runs;
    for (uint32_t id = 0; id < vocabulary.tokens.size(); ++id)
      if (const std::string &text = vocabulary.tokens[id];
          !text.empty() && text.find_first_not_of('\n') == text.npos)
        runs.emplace(text.size(), id);
    if (runs.size() > maxRuns)
      return fail("{}: {} tokens are runs of line feeds; the limit is {}", metadata.file(),
                  runs.size(), maxRuns);
    for (auto [leftSize, left] : runs)
      for (auto [rightSize, right] : runs)
        if (auto joined = runs.find(leftSize + rightSize); joined != runs.end())
          vocabulary.merges.emplace_back(left, right, joined->second);
    return {};
  }

  /// What both kinds of BPE have.
  Status readBpe() {
    INGOT_ASSIGN(bool addsSpace, metadata.get<bool>(key("add_space_prefix"), false));
    if (addsSpace)
      return fail("{}: {} is not supported for BPE", metadata.file(), key("add_space_prefix"));

    INGOT_ASSIGN(auto merges, metadata.get<std::vector<std::string>>(key("merges")));
    TokenIndex index(vocabulary.tokens);
    for (const std::string &pair : merges)
      INGOT_TRY(inFile(index.addMerge(vocabulary.merges, pair)));

    INGOT_ASSIGN(vocabulary.bos, readId("bos"));
    INGOT_ASSIGN(vocabulary.eos, readId("eos"));
    return {};
  }

  Status readWordPiece() {
    useWordPiece(vocabulary);
    respellWordPieces(vocabulary);
    INGOT_ASSIGN(bool lowercases, metadata.get<bool>(key("normalizer.lowercase"), true));
    INGOT_ASSIGN(bool strips, metadata.get<bool>(key("normalizer.strip_accents"), lowercases));
    addBertNormalizers(vocabulary, {.stripsAccents = strips, .lowercases = lowercases});
    addBertPreTokenizer(vocabulary);

    INGOT_ASSIGN(vocabulary.unknown, readId("unknown", 100));
    INGOT_ASSIGN(auto classifier, readId("cls", 101));
    INGOT_ASSIGN(vocabulary.bos, readId("bos", classifier));
    INGOT_ASSIGN(vocabulary.eos, readId("seperator", 102)); // GGUF's spelling.
    vocabulary.add_bos = true;
    return {};
  }

  Status readSpecialTokens() {
    bool usuallyAddsBos = vocabulary.add_bos && vocabulary.bos;
    INGOT_ASSIGN(vocabulary.add_bos, metadata.get<bool>(key("add_bos_token"), usuallyAddsBos));
    INGOT_ASSIGN(vocabulary.add_eos, metadata.get<bool>(key("add_eos_token"), false));
    // BERT's input always lies between [CLS] and [SEP], whatever those two keys say.
    if (vocabulary.algorithm == schema::TokenAlgorithm::WordPiece)
      vocabulary.add_bos = vocabulary.add_eos = true;

    auto setVariable = [&](std::string_view name, std::optional<uint32_t> id) {
      return id ? setNamedText(vocabulary.template_variables, name, vocabulary.tokens[*id])
                : Status();
    };
    INGOT_ASSIGN(auto unknown, readId("unknown", vocabulary.unknown));
    INGOT_ASSIGN(auto padding, readId("padding"));
    INGOT_TRY(setVariable("bos_token", vocabulary.bos));
    INGOT_TRY(setVariable("eos_token", vocabulary.eos));
    INGOT_TRY(setVariable("unk_token", unknown));
    return setVariable("pad_token", padding);
  }

  Status readEndsOfGeneration() {
    for (std::string_view role : {"eot", "eom", "fim_pad", "fim_rep", "fim_sep"}) {
      INGOT_ASSIGN(auto id, readId(role));
      if (id)
        vocabulary.end_of_generation.push_back(*id);
    }
    // Ollama's converter writes this list.
    INGOT_ASSIGN(auto more, metadata.get<std::vector<int64_t>>(key("eos_token_ids"), {}));
    for (int64_t id : more)
      if (static_cast<uint64_t>(id) < vocabulary.tokens.size())
        vocabulary.end_of_generation.push_back(id);
    completeEndsOfGeneration(vocabulary);
    // Older converters typed these as text, and a template's end of turn would be spelled out.
    for (uint32_t id : vocabulary.end_of_generation)
      if (vocabulary.types[id] == TokenType::Normal && vocabulary.tokens[id].starts_with('<') &&
          vocabulary.tokens[id].ends_with('>'))
        vocabulary.types[id] = TokenType::Control;
    return {};
  }

  /// Phi-3's added tokens take in the white space after them, which GGUF has no key for.
  Status restorePhi3Flags() {
    INGOT_ASSIGN(auto name, metadata.get<std::string>("general.name", ""));
    std::ranges::transform(name, name.begin(), [](uint8_t byte) { return std::tolower(byte); });
    if (name.find("phi-3") == name.npos && name.find("phi3") == name.npos)
      return {};
    for (std::string_view spelling : vocabulary.tokens) {
      bool keepsSpace = spelling == "<unk>" || spelling == "<s>" || spelling == "<|endoftext|>";
      vocabulary.flags.push_back(keepsSpace ? schema::TokenFlags::NONE
                                            : schema::TokenFlags::StripRight);
    }
    return {};
  }

  Status readChatTemplates() {
    constexpr std::string_view usual = "tokenizer.chat_template";
    constexpr std::string_view namedPrefix = "tokenizer.chat_template.";
    for (const auto &[name, value] : metadata.entries()) {
      if (name != usual && !name.starts_with(namedPrefix))
        continue;
      INGOT_ASSIGN(auto source, metadata.get<std::string>(name));
      std::string shortName = name == usual ? "default" : name.substr(namedPrefix.size());
      INGOT_TRY(inFile(setNamedText(vocabulary.chat_templates, shortName, source)));
    }
    return {};
  }

  const Metadata &metadata;
  VocabularyT vocabulary;
};

} // namespace

Result<std::optional<VocabularyT>> importVocabulary(const GgufFile &file) {
  const Metadata &metadata = file.metadata();
  INGOT_ASSIGN(auto model, metadata.get<std::string>("tokenizer.ggml.model", "none"));
  if (model == "none" || model == "no_vocab")
    return std::nullopt;
  INGOT_ASSIGN(VocabularyT vocabulary, GgufVocabularyReader(metadata).read(model));
  return std::optional(std::move(vocabulary));
}

} // namespace ingot
