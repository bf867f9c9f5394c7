// What form a request demands of its replies.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace ingot::syntax {

/// The pointers lead into the request.
struct ReplyFormat {
  struct Tool {
    std::string name;
    /// Null if it takes none.
    const nlohmann::ordered_json *parameters = nullptr;
    bool isStrict = false;
  };

  /// What the prompt leaves unfinished of the assistant's own message.
  enum class Continues { Nothing, Reasoning, Content };

  /// Of the content; null for any text.
  const nlohmann::ordered_json *schema = nullptr;
  bool isSchemaStrict = false;
  /// Those that may be called.
  std::vector<Tool> tools;
  bool mustCall = false;
  bool allowsSeveralCalls = true;
  Continues continues = Continues::Nothing;

  bool needsGrammar() const {
    return schema || mustCall || std::ranges::any_of(tools, &Tool::isStrict);
  }
};

} // namespace ingot::syntax
