// Writes server-sent events whose data is JSON.
#pragma once

#include "runtime/server/JsonWriter.h"

#include <chrono>

namespace ingot::server {

class EventStream {
public:
  using Clock = std::chrono::steady_clock;

  explicit EventStream(std::function<void(std::string_view)> sink) : sink(std::move(sink)) {}

  /// `name` may be empty.
  void send(std::string_view name, const std::function<void(JsonWriter &)> &write);
  /// An event whose data is an object, with its name as `type` and the members that `write` adds.
  void sendTyped(std::string_view type, const std::function<void(JsonWriter &)> &write);

  Clock::duration silence() const { return Clock::now() - sentAt; }

private:
  std::function<void(std::string_view)> sink;
  Clock::time_point sentAt = Clock::now();
};

} // namespace ingot::server
