#include "compiler/driver/Depfile.h"

#include <llvm/ADT/StringRef.h>

namespace fs = std::filesystem;

namespace ingot {

static Result<std::string> escapeForMake(const fs::path &path) {
  std::string escaped;
  for (char character : path.string()) {
    if (character == '\n')
      return fail("--depfile: Make cannot name a file with a line break in its path");
    if (llvm::StringRef(" \t#:").contains(character))
      escaped += '\\';
    escaped.append(character == '$' ? 2 : 1, character);
  }
  return escaped;
}

Result<std::string> makeRule(const fs::path &output, const std::vector<fs::path> &inputs) {
  INGOT_ASSIGN(std::string rule, escapeForMake(output));
  rule += ':';
  for (const fs::path &input : inputs) {
    INGOT_ASSIGN(std::string name, escapeForMake(input));
    rule += ' ' + name;
  }
  return rule + '\n';
}

} // namespace ingot
