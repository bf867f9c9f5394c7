// The text that a command reads from its user and writes back.
#pragma once

#include "support/Result.h"

#include <string>
#include <string_view>

namespace ingot::cli {

inline constexpr size_t maxTextBytes = 64 << 20;

/// Writes a result to stdout at once.
Status print(std::string_view text);
/// As `print`, but a terminal is shown an escape character instead of obeying it.
Status printAsText(std::string_view text);
/// Writes a line to stderr.
void note(std::string_view line);

/// The text of a file or pipe (`-` is stdin), without a byte order mark.
Result<std::string> readText(const std::string &path);
/// As `readText`, with CRLF as LF and, as in llama.cpp, without the last line's end.
Result<std::string> readPrompt(const std::string &path);
/// The next line of stdin that is not blank, without its line end; empty at the end of the input.
Result<std::string> readLine();

} // namespace ingot::cli
