// Submits a request for text to the service, and sends its results to the client.
#pragma once

#include "runtime/batching/Service.h"
#include "runtime/server/RequestLog.h"
#include "runtime/server/Statistics.h"
#include "runtime/server/wire/Exchange.h"

namespace ingot::server {

/// `model` must outlive the service.
struct Relay {
  batching::Service &service;
  const TextModel &model;
  Statistics &statistics;
  /// The most choices that can be unfinished at once.
  size_t capacity;
  /// A stream that has sent nothing for this long sends a keep-alive.
  std::chrono::milliseconds longestSilence;

  /// Takes what `exchange` has read. Returns when the response is complete or the client has gone.
  /// After an error nothing has been sent; a stream that has begun ends with its error as an event.
  ApiStatus answer(const ApiResult<TextRequest> &asked, Exchange &exchange, Responder &responder,
                   RequestRecord &record) const;
};

} // namespace ingot::server
