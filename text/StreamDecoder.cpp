// Turns tokens into text as they are generated.
#include "text/StreamDecoder.h"

#include "text/Utf8.h"

#include <algorithm>

namespace ingot {

StreamDecoder::StreamDecoder(Tokenizer tokenizer, DecodeOptions options)
    : tokenizer(std::move(tokenizer)), showControl(options.showControl),
      dropsNextSpace(options.startsText && this->tokenizer.addsLeadingSpace()),
      shownControls(std::move(options.shownControls)) {}

std::string StreamDecoder::push(uint32_t token) {
  std::string_view piece = tokenizer.piece(token);
  if (tokenizer.isControl(token)) {
    if (!showControl && std::ranges::count(shownControls, token) == 0)
      return {};
  } else if (dropsNextSpace && !piece.empty()) {
    dropsNextSpace = false;
    if (piece.starts_with(' '))
      piece.remove_prefix(1);
  }
  pending += piece;

  std::string text;
  std::string_view rest = pending;
  while (!rest.empty()) {
    utf8::Character character = utf8::first(rest);
    if (character.state == utf8::State::Unfinished)
      break;
    bool isValid = character.state == utf8::State::Valid;
    text += isValid ? rest.substr(0, character.length) : utf8::replacementCharacter;
    rest.remove_prefix(character.length);
  }
  pending.erase(0, pending.size() - rest.size());
  return text;
}

std::string StreamDecoder::finish() {
  std::string text(pending.empty() ? "" : utf8::replacementCharacter);
  pending.clear();
  return text;
}

} // namespace ingot
