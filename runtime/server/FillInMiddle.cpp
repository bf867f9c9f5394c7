#include "runtime/server/FillInMiddle.h"

#include <nlohmann/json.hpp>

#include <ranges>

namespace ingot::server {
namespace {

/// Appends markers and plain texts to a list of tokens.
struct GapEncoder {
  const TextModel &model;
  Charge &charge;
  std::vector<uint32_t> tokens;

  ApiStatus add(std::optional<uint32_t> marker, std::string_view text, const std::string &name) {
    if (marker)
      tokens.push_back(*marker);
    INGOT_ASSIGN(auto more,
                 model.encodePrompt(text, {.addBos = false, .parseSpecial = false}, name, charge));
    tokens.insert(tokens.end(), more.begin(), more.end());
    return {};
  }

  ApiStatus addGap(std::string_view prefix, const std::string &prefixName, std::string_view suffix,
                   const std::string &suffixName) {
    if (!model.gapMarkers)
      return badParameter(suffixName,
                          "needs a model with tokens for filling in the middle, such as "
                          "<|fim_prefix|>, and this one has none");
    INGOT_TRY(add(model.gapMarkers->prefix, prefix, prefixName));
    INGOT_TRY(add(model.gapMarkers->suffix, suffix, suffixName));
    tokens.push_back(model.gapMarkers->middle);
    return {};
  }

  ApiStatus addFile(const OtherFile &file) {
    std::optional<uint32_t> marker = model.gapMarkers->file;
    INGOT_TRY(add(marker, marker ? file.name + "\n" : "\n\n--- snippet ---\n\n", "input_extra"));
    return add({}, file.text, "input_extra");
  }
};

} // namespace

ApiResult<std::vector<Prompt>> readGap(Fields &request, const TextModel &model, Charge &charge) {
  const Json *given = request.any("prompt");
  if (given && given->is_array() && given->size() == 1)
    given = &given->front();
  if (!given || !given->is_string())
    return badParameter("prompt", "should be one string, as there is a 'suffix'");
  GapEncoder encoder{model, charge};
  INGOT_TRY(encoder.addGap(given->get_ref<const std::string &>(), "prompt",
                           request.any("suffix")->get_ref<const std::string &>(), "suffix"));
  model.tokenizer.ensureBos(encoder.tokens);
  return std::vector<Prompt>{{.tokens = std::move(encoder.tokens)}};
}

ApiResult<RepositoryPrompt> encodeGapAmong(std::span<const OtherFile> files, const Gap &gap,
                                           int64_t room, const TextModel &model, Charge &charge) {
  // The names of the repository and of the gap's file are those that llama-server gives them.
  GapEncoder last{model, charge};
  if (model.gapMarkers && model.gapMarkers->file)
    INGOT_TRY(last.addFile({.name = "filename"}));
  INGOT_TRY(last.addGap(gap.prefix, "input_prefix", gap.suffix, "input_suffix"));
  GapEncoder first{model, charge};
  model.tokenizer.ensureBos(first.tokens);
  if (model.gapMarkers->repository)
    INGOT_TRY(first.add(model.gapMarkers->repository, "myproject\n", "input_extra"));

  room -= std::ssize(first.tokens) + std::ssize(last.tokens);
  std::vector<std::vector<uint32_t>> kept;
  for (const OtherFile &file : files | std::views::reverse) {
    GapEncoder encoder{model, charge};
    ApiStatus status = encoder.addFile(file);
    if (!status && !status.error().overflow)
      return tl::unexpected(status.error());
    room -= std::ssize(encoder.tokens);
    if (!status || room < 0)
      break;
    kept.push_back(std::move(encoder.tokens));
  }
  RepositoryPrompt prompt{std::move(first.tokens), kept.size() < files.size()};
  for (const std::vector<uint32_t> &tokens : kept | std::views::reverse)
    prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
  prompt.tokens.insert(prompt.tokens.end(), last.tokens.begin(), last.tokens.end());
  return prompt;
}

void endAtMarkers(TextRequest &asked, const TextModel &model) {
  std::vector<uint32_t> &ends = asked.settings.endTokens;
  ends.insert(ends.end(), model.gapMarkers->all.begin(), model.gapMarkers->all.end());
}

} // namespace ingot::server
