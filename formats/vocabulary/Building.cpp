// What both importers need to fill in a vocabulary.
#include "formats/vocabulary/Building.h"

#include <algorithm>
#include <array>

namespace ingot {

static constexpr size_t maxNamedTexts = 256;

bool isPresent(const std::filesystem::path &path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

void addStep(TextStepList &steps, schema::TextStepKind kind, std::string_view pattern,
             std::string_view text) {
  auto step = std::make_unique<schema::TextStepT>();
  step->kind = kind;
  step->pattern = pattern;
  step->text = text;
  steps.push_back(std::move(step));
}

Status setNamedText(NamedTextList &list, std::string_view name, std::string_view text) {
  std::erase_if(list, [&](const auto &entry) { return entry->name == name; });
  if (list.size() == maxNamedTexts)
    return fail("it names more chat templates or special tokens than the limit of {}",
                maxNamedTexts);
  auto entry = std::make_unique<schema::NamedTextT>();
  entry->name = name;
  entry->text = text;
  list.push_back(std::move(entry));
  return {};
}

TokenIndex::TokenIndex(const std::vector<std::string> &tokens) {
  ids.reserve(tokens.size());
  for (uint32_t id = 0; id < tokens.size(); ++id)
    ids.try_emplace(tokens[id], id);
}

std::optional<uint32_t> TokenIndex::find(std::string_view spelling) const {
  auto found = ids.find(spelling);
  return found == ids.end() ? std::nullopt : std::optional(found->second);
}

Status TokenIndex::addMerge(std::vector<schema::TokenMerge> &merges, std::string_view left,
                            std::string_view right) const {
  std::optional<uint32_t> leftId = find(left);
  std::optional<uint32_t> rightId = find(right);
  if (!leftId || !rightId)
    return {};
  std::optional<uint32_t> result = find(std::string(left).append(right));
  if (!result)
    return fail("merging '{}' and '{}' gives no token", left, right);
  merges.emplace_back(*leftId, *rightId, *result);
  return {};
}

Status TokenIndex::addMerge(std::vector<schema::TokenMerge> &merges, std::string_view pair) const {
  size_t space = pair.find(' ', 1);
  if (space == pair.npos)
    return fail("the merge '{}' should be two tokens with a space between them", pair);
  return addMerge(merges, pair.substr(0, space), pair.substr(space + 1));
}

void completeEndsOfGeneration(schema::VocabularyT &vocabulary) {
  static constexpr auto endsOfTurn = std::to_array<std::string_view>(
      {"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>",
       "<end_of_turn>", "<|END_OF_TURN_TOKEN|>", "<|EOT|>", "<｜end▁of▁sentence｜>", "<turn|>",
       "<|tool_response>", "<|eot|>", "<end_of_utterance>", "<|return|>", "<|call|>", "<|calls|>",
       "<|flush|>"});
  // Ordinary text in some vocabularies, such as Gemma's HTML tag `</s>`.
  static constexpr auto endsIfControl =
      std::to_array<std::string_view>({"</s>", "<eos>", "<EOT>", "[EOT]", "[EOS]", "[e~[",
                                       "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>"});

  // In the Harmony format and in Solar's, <|end|> closes one of the several messages of a reply.
  auto has = [&](std::string_view token) {
    return std::ranges::count(vocabulary.tokens, token) > 0;
  };
  bool goesOnAfterEnd =
      (has("<|call|>") && has("<|return|>")) || (has("<|calls|>") && has("<|flush|>"));

  std::vector<uint32_t> &ends = vocabulary.end_of_generation;
  for (uint32_t id = 0; id < std::min(vocabulary.tokens.size(), vocabulary.types.size()); ++id) {
    std::string_view spelling = vocabulary.tokens[id];
    if (goesOnAfterEnd && spelling == "<|end|>")
      continue;
    bool isControl = vocabulary.types[id] == schema::TokenType::Control;
    if (std::ranges::count(endsOfTurn, spelling) > 0 ||
        (isControl && std::ranges::count(endsIfControl, spelling) > 0))
      ends.push_back(id);
  }
  if (vocabulary.eos)
    ends.push_back(*vocabulary.eos);
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
}

} // namespace ingot
