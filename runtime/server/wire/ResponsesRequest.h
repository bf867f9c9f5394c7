// Translates a request of OpenAI's Responses API.
#pragma once

#include "runtime/server/Fields.h"
#include "runtime/server/TextModel.h"
#include "runtime/server/wire/Origins.h"

namespace ingot::server {

/// What the response needs to know of its request.
struct ResponsesContext {
  struct Tool {
    std::string name;
    /// The tool's namespace, if it is in one.
    std::string group;
    /// It takes plain text. The model sees a function that has this as `customParameter`.
    bool isCustom = false;
  };

  /// By the name that the model sees.
  std::map<std::string, Tool, std::less<>> tools;
  /// The members that a response repeats, each with its value as JSON.
  std::vector<std::pair<std::string_view, std::string>> repeated;
  bool streams = false;
};

inline constexpr std::string_view customParameter = "input";

/// Gives a chat completion's body. Sets `context` and `origins`, which are added to `charge`.
ApiResult<Fields> translateResponses(Fields request, const TextModel &model,
                                     ResponsesContext &context, Origins &origins, Charge &charge);

} // namespace ingot::server
