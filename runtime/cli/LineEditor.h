// Reads messages from a terminal, with libedit's editing keys.
#pragma once

#include "support/Result.h"

#include <memory>
#include <string>

namespace ingot::cli {

/// While it lives, the terminal keeps what is typed for the next message, and shows none of it.
class LineEditor {
public:
  /// Null if stdin is no terminal.
  static Result<std::unique_ptr<LineEditor>> create();
  virtual ~LineEditor() = default;

  /// The next message that is not blank, of any number of lines; empty at the end of the input.
  virtual Result<std::string> read() = 0;
};

} // namespace ingot::cli
