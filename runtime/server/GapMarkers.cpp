#include "runtime/server/GapMarkers.h"

#include "artifact/Vocabulary_generated.h"

#include <array>
#include <map>
#include <string_view>

namespace ingot::server {

/// Before the prefix, the suffix and the middle. llama.cpp knows the same spellings.
static constexpr std::array<std::string_view, 3> gapSpellings[] = {
    {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"}, // Qwen, CodeGemma
    {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},       // StarCoder, Granite
    {"<fim-prefix>", "<fim-suffix>", "<fim-middle>"},       // SantaCoder
    {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"}, // DeepSeek
    {"▁<PRE>", "▁<SUF>", "▁<MID>"},                         // Code Llama
    {"<PRE>", "<SUF>", "<MID>"},
    {"<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"}, // GLM
    {"<|prefix|>", "<|suffix|>", "<|middle|>"},                // Falcon-H1
    {"<|plamo:fim_prefix|>", "<|plamo:fim_suffix|>", "<|plamo:fim_middle|>"},
};

std::optional<GapMarkers> findGapMarkers(const schema::Vocabulary &vocabulary) {
  std::map<std::string_view, uint32_t> tags;
  for (uint32_t token = 0; vocabulary.tokens() && token < vocabulary.tokens()->size(); ++token)
    if (std::string_view spelling = vocabulary.tokens()->Get(token)->string_view();
        spelling.ends_with('>'))
      tags.emplace(spelling, token);

  GapMarkers markers;
  auto take = [&](std::initializer_list<std::string_view> spellings) -> std::optional<uint32_t> {
    for (std::string_view spelling : spellings)
      if (tags.contains(spelling))
        return markers.all.emplace_back(tags[spelling]);
    return std::nullopt;
  };
  for (const auto &[prefix, suffix, middle] : gapSpellings) {
    if (!tags.contains(prefix) || !tags.contains(suffix) || !tags.contains(middle))
      continue;
    markers.prefix = *take({prefix});
    markers.suffix = *take({suffix});
    markers.middle = *take({middle});
    markers.repository = take(
        {"<|repo_name|>", "<|fim_repo|>", "<fim-repo>", "<REPO>", "<reponame>", "<repo_name>"});
    markers.file =
        take({"<|file_sep|>", "<file_sep>", "<|file_separator|>", "<|plamo:file_separator|>"});
    take({"<|fim_pad|>", "<fim-pad>", "<fim_pad>"});
    take({"▁<EOT>"});
    return markers;
  }
  return std::nullopt;
}

} // namespace ingot::server
