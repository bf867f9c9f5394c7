// The server's endpoints.
#pragma once

#include "runtime/server/Access.h"
#include "runtime/server/Encoder.h"
#include "runtime/server/Relay.h"

#include <ctime>

namespace ingot::server {

/// Exactly one of `relay` and `encoder` is set.
struct Api {
  const TextModel &model;
  const std::string &modelName;
  Statistics &statistics;
  const Access &access;
  MemoryBudget &budget;
  RequestLog &log;
  /// Whether unknown parameters are refused.
  bool isStrict = false;
  const Relay *relay = nullptr;
  Encoder *encoder = nullptr;
  /// Then no timing says anything about a GPU.
  bool isSimulated = false;
  int64_t started = std::time(nullptr);

  /// May be called from many threads at once.
  void handle(const ApiResult<HttpRequest> &request, Responder &responder) const;
};

} // namespace ingot::server
