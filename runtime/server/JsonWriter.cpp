#include "runtime/server/JsonWriter.h"

#include <nlohmann/json.hpp>

#include <utility>

namespace ingot::server {

static constexpr size_t pieceBytes = 32 << 10;

void JsonWriter::append(std::string_view spelling) {
  unsent += spelling;
  if (unsent.size() >= pieceBytes) {
    sink(unsent);
    unsent.clear();
  }
}

void JsonWriter::startItem(std::string_view spelling) {
  if (std::exchange(needsComma, true))
    append(",");
  append(spelling);
}

void JsonWriter::openObject(const Json &members) {
  std::string spelling = toText(members);
  spelling.pop_back();
  startItem(spelling);
  closers += '}';
  needsComma = !members.empty();
}

void JsonWriter::openArray() {
  startItem("[");
  closers += ']';
  needsComma = false;
}

void JsonWriter::close() {
  append({&closers.back(), 1});
  closers.pop_back();
  needsComma = true;
}

JsonWriter &JsonWriter::key(std::string_view name) {
  text(name);
  append(":");
  needsComma = false;
  return *this;
}

void JsonWriter::value(const Json &small) { startItem(toText(small)); }

void JsonWriter::spelled(std::string_view json) {
  startItem("");
  for (size_t start = 0; start < json.size(); start += pieceBytes)
    append(json.substr(start, pieceBytes));
}

void JsonWriter::text(std::string_view text) {
  constexpr size_t sliceBytes = 4 << 10;
  constexpr size_t longestCharacter = 4;
  startItem("\"");
  while (!text.empty()) {
    size_t end = std::min(text.size(), sliceBytes);
    // A slice takes the rest of its last character.
    while (end < std::min(text.size(), sliceBytes + longestCharacter) && (text[end] & 0xc0) == 0x80)
      ++end;
    std::string quoted = toText(Json(text.substr(0, end)));
    append(std::string_view(quoted).substr(1, quoted.size() - 2));
    text.remove_prefix(end);
  }
  append("\"");
}

void sendJson(Responder &responder, const std::function<void(JsonWriter &)> &write) {
  bool hasBegun = false;
  JsonWriter out([&](std::string_view piece) {
    if (!std::exchange(hasBegun, true))
      responder.startStream({});
    responder.sendPiece(piece);
  });
  write(out);
  if (hasBegun)
    responder.sendPiece(out.takeRest());
  else
    responder.send({}, out.takeRest());
}

} // namespace ingot::server
