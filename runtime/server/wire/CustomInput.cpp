#include "runtime/server/wire/CustomInput.h"

#include "runtime/server/wire/ResponsesRequest.h"

#include <nlohmann/json.hpp>

#include <utility>

namespace ingot::server {

/// The bytes of the escape that starts `text`, which may be more than there are yet. The two halves
/// of a surrogate pair count as one.
static size_t escapeBytes(std::string_view text) {
  constexpr size_t unitBytes = std::string_view(R"(\u0000)").size();
  if (text.size() < 2 || text[1] != 'u')
    return 2;
  bool isFirstHalf = text.size() >= unitBytes && (text[2] == 'd' || text[2] == 'D') &&
                     std::string_view("89abAB").find(text[3]) != text.npos;
  return isFirstHalf ? 2 * unitBytes : unitBytes;
}

bool CustomInput::findText() {
  static const std::string key = toText(Json(customParameter));
  for (size_t start; (start = held.find(key, searched)) != held.npos; searched = start + 1) {
    size_t value = held.find_first_not_of(": \t\r\n", start + key.size());
    if (value == held.npos) {
      searched = start;
      return false;
    }
    if (held[value] == '"') {
      held.erase(0, value + 1);
      return true;
    }
  }
  searched = std::max(held.size(), key.size()) - key.size();
  return false;
}

std::string CustomInput::push(std::string_view arguments) {
  if (phase == Phase::Done)
    return {};
  held += arguments;
  if (phase == Phase::Key && !findText())
    return {};
  size_t end = 0;
  while (end < held.size() && held[end] != '"') {
    size_t bytes = held[end] == '\\' ? escapeBytes(std::string_view(held).substr(end)) : 1;
    if (end + bytes > held.size())
      break;
    end += bytes;
  }
  phase = end < held.size() && held[end] == '"' ? Phase::Done : Phase::Text;
  std::string spelled = held.substr(0, end);
  held.erase(0, end);
  Result<Json> text = parseJson('"' + spelled + '"');
  return text ? text->get<std::string>() : spelled;
}

std::string CustomInput::finish() {
  return std::exchange(phase, Phase::Done) == Phase::Key ? std::move(held) : std::string();
}

} // namespace ingot::server
