#include "codegen/emit/DeviceLibrary.h"

#include <map>
#include <sstream>

namespace ingot {
namespace {

using Headers = std::map<std::string, std::string_view>;

/// Takes the header out of `unseen`, so that it appears once.
void expand(std::string name, const Family &family, Headers &unseen, std::string &text) {
  if (name == "codegen/device/Family.h")
    name = fmt::format("codegen/device/family/{}", family.header);
  auto header = unseen.extract(name);
  if (!header)
    return;

  constexpr std::string_view include = "#include \"";
  std::istringstream lines{std::string(header.mapped())};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(include))
      expand(line.substr(include.size(), line.size() - include.size() - 1), family, unseen, text);
    else if (line != "#pragma once")
      text += line + '\n';
  }
}

} // namespace

std::string deviceLibrary(const Family &family) {
  Headers unseen = {
#include "codegen/emit/DeviceHeaders.inc"
  };
  std::string text;
  expand("codegen/device/Device.h", family, unseen, text);
  return text;
}

} // namespace ingot
