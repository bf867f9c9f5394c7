#include "runtime/server/wire/Errors.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot::server {
namespace {

struct ErrorTypes {
  HttpStatus status;
  std::string_view openAi;
  std::string_view anthropic;
  std::string_view llamaServer;
};

constexpr std::string_view invalidRequest = "invalid_request_error";
/// The first row is also for the statuses that have none.
constexpr ErrorTypes errorTypes[] = {
    {HttpStatus::BadRequest, invalidRequest, invalidRequest, invalidRequest},
    {HttpStatus::Unauthorized, "authentication_error", "authentication_error",
     "authentication_error"},
    {HttpStatus::Forbidden, "permission_error", "permission_error", "permission_error"},
    {HttpStatus::NotFound, invalidRequest, "not_found_error", "not_found_error"},
    {HttpStatus::ContentTooLarge, invalidRequest, "request_too_large", invalidRequest},
    {HttpStatus::TooManyRequests, "rate_limit_error", "rate_limit_error", "unavailable_error"},
    {HttpStatus::InternalError, "server_error", "api_error", "server_error"},
    {HttpStatus::Unavailable, "server_error", "overloaded_error", "unavailable_error"},
};

const ErrorTypes &typesOf(const ApiError &error) {
  const auto *row = std::ranges::find(errorTypes, error.status, &ErrorTypes::status);
  return row == std::end(errorTypes) ? errorTypes[0] : *row;
}

Json spellForOpenAi(const ApiError &error) {
  auto orNull = [](const std::string &text) { return text.empty() ? Json() : Json(text); };
  return {{"message", error.message},
          {"type", typesOf(error).openAi},
          {"param", orNull(error.parameter)},
          {"code", orNull(error.code)}};
}

Json spellForAnthropic(const ApiError &error) {
  Json spelled = {{"type", typesOf(error).anthropic}, {"message", error.message}};
  // Agents shorten their conversation when they read these very words.
  if (const auto &overflow = error.overflow)
    spelled["message"] =
        fmt::format("prompt is too long: {} tokens > {} maximum", overflow->promptTokens,
                    std::min(overflow->contextTokens, overflow->promptTokens - 1));
  return spelled;
}

Json spellForLlamaServer(const ApiError &error) {
  Json spelled = {{"code", static_cast<int>(error.status)},
                  {"message", error.message},
                  {"type", typesOf(error).llamaServer}};
  if (const auto &overflow = error.overflow)
    spelled.update({{"type", "exceed_context_size_error"},
                    {"n_prompt_tokens", overflow->promptTokens},
                    {"n_ctx", overflow->contextTokens}});
  return spelled;
}

} // namespace

Json spellError(const ApiError &error, Dialect dialect) {
  if (dialect == Dialect::Anthropic)
    return {{"type", "error"}, {"error", spellForAnthropic(error)}};
  return {{"error", (dialect == Dialect::OpenAi ? spellForOpenAi : spellForLlamaServer)(error)}};
}

} // namespace ingot::server
