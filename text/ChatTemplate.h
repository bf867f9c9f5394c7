// Turns a conversation into the prompt that a model was trained on.
#pragma once

#include "support/Result.h"
#include "text/Tokenizer.h"

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

struct ChatMessage {
  std::string role;
  std::string content;
};

/// Immutable: copies are cheap, and threads may share one.
class ChatTemplate {
public:
  /// The model's own template. Fails, saying so, if it has none.
  static Result<ChatTemplate> create(const schema::Vocabulary &vocabulary);
  /// The Jinja template `source` in place of the model's.
  static Result<ChatTemplate> create(const schema::Vocabulary &vocabulary, std::string_view source);

  /// With `addGenerationPrompt` the text ends where the assistant's reply begins.
  Result<std::string> render(std::span<const ChatMessage> messages,
                             bool addGenerationPrompt = true) const;

  /// `request` is a JSON object whose members become the template's variables: `messages`,
  /// `tools`, `add_generation_prompt` and any that the template defines.
  Result<std::string> renderJson(std::string_view request) const;

  /// Renders and encodes a prompt for the assistant's reply. It has one BOS token, also when both
  /// the template and the tokenizer add it.
  Result<std::vector<uint32_t>> encode(const Tokenizer &tokenizer,
                                       std::span<const ChatMessage> messages) const;

  /// Whether a template's source holds `text`, which tells how the model marks up its replies.
  bool mentions(std::string_view text) const;

private:
  struct Parts;
  explicit ChatTemplate(std::shared_ptr<const Parts> parts) : parts(std::move(parts)) {}

  std::shared_ptr<const Parts> parts;
};

} // namespace ingot
