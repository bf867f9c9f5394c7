// What both importers need to fill in a vocabulary.
#pragma once

#include "artifact/Vocabulary_generated.h"
#include "support/Result.h"

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ingot {

using TextStepList = std::vector<std::unique_ptr<schema::TextStepT>>;
using NamedTextList = std::vector<std::unique_ptr<schema::NamedTextT>>;

/// A dangling link, as a broken download leaves, counts: it is to be reported and not passed over.
bool isPresent(const std::filesystem::path &path);

void addStep(TextStepList &steps, schema::TextStepKind kind, std::string_view pattern,
             std::string_view text = {});

/// Replaces the entry of that name, if there is one.
Status setNamedText(NamedTextList &list, std::string_view name, std::string_view text);

/// Finds tokens by spelling. The tokens must stay unchanged while it is in use.
class TokenIndex {
public:
  explicit TokenIndex(const std::vector<std::string> &tokens);

  std::optional<uint32_t> find(std::string_view spelling) const;

  /// Leaves out a merge of something that is no token, since it could never apply.
  Status addMerge(std::vector<schema::TokenMerge> &merges, std::string_view left,
                  std::string_view right) const;
  /// `pair` is the two spellings with a space between them.
  Status addMerge(std::vector<schema::TokenMerge> &merges, std::string_view pair) const;

private:
  std::unordered_map<std::string_view, uint32_t> ids;
};

/// Many files list only one of the tokens that end a reply, so the well-known ones are added by
/// their spelling, with EOS.
void completeEndsOfGeneration(schema::VocabularyT &vocabulary);

} // namespace ingot
