// Turns tokens into text as they are generated.
#pragma once

#include "text/Tokenizer.h"

#include <cstdint>
#include <string>

namespace ingot {

struct DecodeOptions {
  /// Spells out control tokens instead of leaving them out.
  bool showControl = false;
  /// The tokens begin a text (a chat reply, not the continuation of a prompt), so the space that
  /// the tokenizer puts before a text is dropped.
  bool startsText = false;
  /// Control tokens that are spelled out in any case.
  std::vector<uint32_t> shownControls;
};

/// Everything returned is valid UTF-8: a character that spans tokens is held back until it is
/// whole, and bytes that make no character become U+FFFD.
class StreamDecoder {
public:
  explicit StreamDecoder(Tokenizer tokenizer, DecodeOptions options = {});

  /// The text that this token completes, which may be none.
  std::string push(uint32_t token);

  /// Ends the text. Returns U+FFFD if it stopped inside a character.
  std::string finish();

private:
  Tokenizer tokenizer;
  bool showControl;
  bool dropsNextSpace;
  std::vector<uint32_t> shownControls;
  std::string pending;
};

} // namespace ingot
