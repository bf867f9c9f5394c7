// Turns what the user of `ingot run` gives, text and images, into a prompt.
#pragma once

#include "artifact/Reader.h"
#include "runtime/cli/Commands.h"
#include "runtime/image/ImagePrompt.h"
#include "runtime/scheduler/PromptCutter.h"
#include "text/ChatTemplate.h"

namespace ingot::cli {

/// A run with --tokens needs none.
struct Prompter {
  static Result<Prompter> create(const artifact::Reader &artifact, const RunOptions &options,
                                 bool isChat);

  /// Puts the images before the text, unless it says where they go.
  std::string withMarkers(std::string text, size_t imageCount) const;
  /// The turns follow the system message. Without a chat template there is one, which is the text.
  Result<std::vector<uint32_t>> encode(std::span<const ChatMessage> turns, size_t imageCount) const;

  Tokenizer tokenizer;
  std::optional<ChatTemplate> chatTemplate;
  std::optional<std::string> systemMessage;
  /// Null if the model takes only text.
  const schema::ImageEncoderT *imageEncoder = nullptr;
};

Result<std::vector<Image>> loadImages(const artifact::Reader &artifact, const RunOptions &options);

/// Gives the images the places of the prompt's placeholders. They must outlive the cutter.
Result<PromptCutter> planPrompt(const artifact::Reader &artifact, std::span<uint32_t> prompt,
                                std::span<const Image> images, const RunOptions &options);

} // namespace ingot::cli
