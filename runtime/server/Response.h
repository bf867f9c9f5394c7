// Spells a generation's results in OpenAI's shapes.
#pragma once

#include "runtime/server/JsonWriter.h"
#include "runtime/server/Reply.h"

namespace ingot::server {

struct Usage {
  int64_t promptTokens = 0;
  int64_t cachedTokens = 0;
  int64_t completionTokens = 0;
};

/// Each method writes one JSON text.
class Response {
public:
  Response(const Generation &generation, const Tokenizer &tokenizer, std::string modelName);

  void writeWhole(JsonWriter &out, std::span<const Delta> choices, const Usage &usage) const;
  /// A chat choice's first chunk has its role, so an empty delta announces the choice.
  void writeChunk(JsonWriter &out, size_t index, const Delta &delta);
  void writeUsageChunk(JsonWriter &out, const Usage &usage) const;

private:
  /// Leaves the response and its array of choices open.
  void openChoices(JsonWriter &out, const Usage *usage) const;
  /// Leaves the choice open.
  void openChoice(JsonWriter &out, size_t index, const Delta &delta) const;

  const Generation &generation;
  const Tokenizer &tokenizer;
  std::string modelName;
  std::string id;
  int64_t created;
  /// By choice, of those that have been announced.
  std::map<size_t, size_t> callsSent;
};

} // namespace ingot::server
