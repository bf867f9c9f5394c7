#include "codegen/emit/DeviceLibrary.h"

#include <set>
#include <sstream>

namespace ingot {
namespace {

class LibraryText {
public:
  LibraryText(const Family &family, const DeviceHeaders &headers) : family(family) {
    for (const auto &[path, contents] : headers)
      if (!contents.empty())
        known.emplace(path, contents);
  }

  Status add(std::string path) {
    if (path == "codegen/device/Family.h")
      path = fmt::format("codegen/device/family/{}", family.header);
    if (!added.insert(path).second)
      return {};
    auto header = known.find(path);
    if (header == known.end())
      return fail("the device library has no header {}", path);

    constexpr std::string_view include = "#include \"";
    // What it includes comes before all of it, so that its first comment stays with its code.
    std::string own = fmt::format("// ---- {}\n", path);
    std::istringstream lines{std::string(header->second)};
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(include))
        INGOT_TRY(add(line.substr(include.size(), line.rfind('"') - include.size())));
      else if (line.empty() ? !own.ends_with("\n\n") : !line.starts_with("#pragma once"))
        own += line + '\n';
    }
    text += own + '\n';
    return {};
  }

  std::string text;

private:
  const Family &family;
  std::map<std::string, std::string_view> known = {
#include "codegen/emit/DeviceHeaders.inc"
  };
  std::set<std::string> added;
};

} // namespace

Result<std::string> deviceLibrary(const Family &family, const DeviceHeaders &headers) {
  LibraryText library(family, headers);
  for (const auto &header : headers)
    INGOT_TRY(library.add(header.first));
  return std::move(library.text);
}

} // namespace ingot
