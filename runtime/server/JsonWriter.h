// Writes JSON a piece at a time, so that a large response is never in memory whole.
#pragma once

#include "runtime/server/Http.h"
#include "runtime/server/Json.h"

#include <functional>

namespace ingot::server {

class JsonWriter {
public:
  /// `sink` gets `start` and the text, but only once that has grown long.
  explicit JsonWriter(std::function<void(std::string_view)> sink, std::string start = {})
      : sink(std::move(sink)), unsent(std::move(start)) {}

  /// Starts an object with these members. More may follow.
  void openObject(const Json &members);
  void openArray();
  void close();

  /// The name of the next value.
  JsonWriter &key(std::string_view name);
  void value(const Json &small);
  /// A string of any length.
  void text(std::string_view text);
  /// A value of any length that is JSON already.
  void spelled(std::string_view json);

  /// What the sink has not had.
  std::string takeRest() { return std::move(unsent); }

private:
  void startItem(std::string_view spelling);
  void append(std::string_view spelling);

  std::function<void(std::string_view)> sink;
  std::string unsent;
  std::string closers;
  bool needsComma = false;
};

/// Sends what `write` writes: with its length if it is short, and otherwise as it comes.
void sendJson(Responder &responder, const std::function<void(JsonWriter &)> &write);

} // namespace ingot::server
