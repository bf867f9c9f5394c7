// Writes a line for each request. None has the text of a prompt or a reply.
#pragma once

#include "runtime/server/Http.h"
#include "runtime/server/wire/Usage.h"

#include <chrono>
#include <mutex>
#include <set>

namespace ingot::server {

/// What is known of one request by its end.
struct RequestRecord {
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  /// Empty if no response was begun.
  std::optional<HttpStatus> status;
  /// Of the choices that have ended, if the request came as far as the model.
  std::optional<Usage> usage;
  /// The `finish_reason` of the last choice to end.
  std::string_view finishReason;
  /// Also one that a stream ended with.
  std::optional<ApiError> error;
};

/// Threads may share it. It never waits for its reader: a line that does not fit a pipe is counted
/// and dropped.
class RequestLog {
public:
  explicit RequestLog(int descriptor) : descriptor(descriptor) {}

  /// `request` is null if what came was not HTTP.
  void add(const HttpRequest *request, const RequestRecord &record);
  /// Says of each name that it is ignored, the first time only.
  void addIgnored(std::span<const std::string> names);

private:
  /// Needs the lock.
  void write(std::string line);

  int descriptor;
  std::mutex mutex;
  std::set<std::string> ignored;
  size_t droppedLines = 0;
};

} // namespace ingot::server
