#include "runtime/cli/Console.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <unistd.h>

namespace ingot::cli {

Status print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    return fail("cannot write to stdout: {}", std::strerror(errno));
  return {};
}

Status printAsText(std::string_view text) {
  static const bool isTerminal = isatty(STDOUT_FILENO);
  if (!isTerminal)
    return print(text);
  std::string shown;
  for (size_t index = 0; index < text.size(); ++index) {
    // U+0080 to U+009F each stand for an escape character and a letter.
    bool isC1 = text[index] == '\xC2' && index + 1 < text.size() &&
                static_cast<uint8_t>(text[index + 1]) < 0xA0;
    shown += isC1 || text[index] == '\033' ? "^[" : text.substr(index, 1);
    if (isC1)
      shown += static_cast<char>(text[++index] - '\x40');
  }
  return print(shown);
}

void note(std::string_view line) { std::fputs(fmt::format("{}\n", line).c_str(), stderr); }

/// Reads to the end of the stream, or through the first `stop`.
static Result<std::string> readUntil(std::FILE *stream, int stop, std::string_view name) {
  std::string text;
  for (int next = std::getc(stream); next != EOF; next = std::getc(stream)) {
    if (text.size() == maxTextBytes)
      return fail("{} is longer than the limit of {} MiB", name, maxTextBytes >> 20);
    text.push_back(static_cast<char>(next));
    if (next == stop)
      break;
  }
  if (std::ferror(stream))
    return fail("cannot read {}: {}", name, std::strerror(errno));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return fail("{} is UTF-16 text; save it as UTF-8", name);
  if (std::string_view mark = "\xef\xbb\xbf"; text.starts_with(mark))
    text.erase(0, mark.size());
  return text;
}

Result<std::string> readText(const std::string &path) {
  if (path == "-")
    return readUntil(stdin, EOF, "stdin");
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(std::fopen(path.c_str(), "rbe"),
                                                        std::fclose);
  if (!file)
    return fail("cannot open {}: {}", path, std::strerror(errno));
  return readUntil(file.get(), EOF, path);
}

static std::string withPlainLineEnds(std::string_view text) {
  std::string plain;
  for (size_t index = 0; index < text.size(); ++index)
    if (!text.substr(index).starts_with("\r\n"))
      plain.push_back(text[index]);
  if (plain.ends_with('\n'))
    plain.pop_back();
  return plain;
}

Result<std::string> readPrompt(const std::string &path) {
  return readText(path).map(withPlainLineEnds);
}

Result<std::string> readLine() {
  while (!std::feof(stdin)) {
    INGOT_ASSIGN(std::string line, readUntil(stdin, '\n', "a line of stdin"));
    if (line.find_first_not_of(" \t\r\n") != std::string::npos)
      return withPlainLineEnds(line);
  }
  return "";
}

} // namespace ingot::cli
