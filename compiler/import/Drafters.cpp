#include "compiler/import/Drafters.h"

#include "formats/vocabulary/ImportVocabulary.h"
#include "support/Extension.h"

#include <llvm/Support/Regex.h>

#include <set>

namespace fs = std::filesystem;

namespace ingot {
namespace {

/// A GGUF's name without its weights' type and the number of its part, in lower case.
std::string modelOfFile(const fs::path &file) {
  llvm::Regex ending(
      "([-._](ud|i?q[0-9][a-z0-9_]*|b?f(16|32)|mxfp4[a-z_]*|[0-9]{5}-of-[0-9]{5}))+$");
  return ending.sub("", llvm::StringRef(file.stem().native()).lower());
}

/// llama.cpp's converter puts the draft layer of NAME-SIZE-TYPE.gguf into a file that starts with
/// "mtp-", and may leave the size out. The two types need not agree. The likeliest comes first.
std::vector<fs::path> listDraftFiles(const fs::path &model) {
  std::string name = "mtp-" + modelOfFile(model);
  std::string sizeless = llvm::Regex("-[0-9.]+[bm](-a[0-9.]+b)?").sub("", name);
  std::set<std::pair<int, fs::path>> found;
  std::error_code unlisted;
  fs::path folder = model.has_parent_path() ? model.parent_path() : ".";
  for (fs::directory_iterator entry(folder, unlisted), end; entry != end;
       entry.increment(unlisted)) {
    const fs::path &path = entry->path();
    std::string own = hasExtension(path, ".gguf") ? modelOfFile(path) : "";
    if (own == name || own == sizeless)
      found.emplace((own != name) + (path.filename() != "mtp-" + model.filename().native()), path);
  }
  auto paths = llvm::make_second_range(found);
  return {paths.begin(), paths.end()};
}

} // namespace

Result<std::optional<DrafterDescription>> findDraftLayer(const ModelDescription &model) {
  if (!model.draftTensors.empty())
    return describeDraftLayer(model);
  for (const fs::path &path : model.gguf ? listDraftFiles(model.path) : std::vector<fs::path>()) {
    INGOT_ASSIGN(DrafterDescription drafter, describeDrafter(path));
    if (!drafter.isWholeModel && drafter.architecture == model.architecture &&
        drafter.hyperparameters.embeddingLength == model.hyperparameters.embeddingLength)
      return drafter;
  }
  return std::nullopt;
}

Status checkSameTokens(const ImportedModel &model, const DrafterDescription &drafter) {
  if (!model.vocabulary || !drafter.isWholeModel)
    return {};
  INGOT_ASSIGN(std::optional<schema::VocabularyT> own,
               drafter.gguf ? importVocabulary(*drafter.gguf) : importVocabulary(drafter.path));
  if (!own)
    return {};
  const std::vector<std::string> &tokens = model.vocabulary->tokens;
  size_t same = 0;
  for (auto [token, drafted] : llvm::zip(tokens, own->tokens))
    same += token == drafted;
  // Models of one family differ in a few control tokens, and in their padding.
  if (same * 100 < tokens.size() * 98)
    return fail("-md: {} has another vocabulary: only {} of the model's {} tokens are the same",
                drafter.path.string(), same, tokens.size());
  return {};
}

} // namespace ingot
