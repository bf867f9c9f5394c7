// A request's failure, as the client is told of it.
#pragma once

#include "support/Result.h"

#include <optional>

namespace ingot::server {

/// The statuses of HTTP that the server sends.
enum class HttpStatus : uint16_t {
  Ok = 200,
  BadRequest = 400,
  Unauthorized = 401,
  Forbidden = 403,
  NotFound = 404,
  MethodNotAllowed = 405,
  ContentTooLarge = 413,
  TooManyRequests = 429,
  HeadersTooLarge = 431,
  InternalError = 500,
  Unavailable = 503,
};

struct ApiError {
  /// What a lower layer says of a request's contents is the request's fault.
  ApiError(Error error) : message(shortened(std::move(error.message))) {}
  ApiError(HttpStatus status, std::string message, std::string parameter = {},
           std::string code = {})
      : status(status), message(shortened(std::move(message))),
        parameter(shortened(std::move(parameter))), code(std::move(code)) {}

  HttpStatus status = HttpStatus::BadRequest;
  /// Need not be valid UTF-8.
  std::string message;
  std::string parameter;
  std::string code;
  /// Set if a prompt does not fit the context. Its tokens may not all have been counted.
  struct Overflow {
    int64_t promptTokens;
    int64_t contextTokens;
  };
  std::optional<Overflow> overflow;

private:
  /// A message may quote most of a body, and outlives the charge for that.
  static std::string shortened(std::string text) {
    constexpr size_t endBytes = 1024;
    if (text.size() <= 2 * endBytes)
      return text;
    return text.substr(0, endBytes) + "..." + text.substr(text.size() - endBytes);
  }
};

template <class T>
using ApiResult = tl::expected<T, ApiError>;
using ApiStatus = ApiResult<void>;

[[nodiscard]] inline tl::unexpected<ApiError> failWith(HttpStatus status, std::string message,
                                                       std::string parameter = {},
                                                       std::string code = {}) {
  return tl::unexpected(
      ApiError(status, std::move(message), std::move(parameter), std::move(code)));
}

/// The message is the parameter's name, then `complaint`.
[[nodiscard]] inline tl::unexpected<ApiError> badParameter(const std::string &name,
                                                           std::string_view complaint) {
  return failWith(HttpStatus::BadRequest, fmt::format("'{}' {}", name, complaint), name);
}

/// `remark` follows the count of tokens. Agents know the message by its last words.
[[nodiscard]] inline tl::unexpected<ApiError>
tooLong(ApiError::Overflow sizes, std::string_view remark, std::string parameter) {
  ApiError error(HttpStatus::BadRequest,
                 fmt::format("the prompt has {} tokens{}, but the maximum context length is {} "
                             "tokens",
                             sizes.promptTokens, remark, sizes.contextTokens),
                 std::move(parameter), "context_length_exceeded");
  error.overflow = sizes;
  return tl::unexpected(std::move(error));
}

} // namespace ingot::server
