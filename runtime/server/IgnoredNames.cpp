#include "runtime/server/IgnoredNames.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot::server {

static constexpr std::string_view ellipsis = "...";

static std::string printableName(std::string_view path) {
  std::string name;
  for (char byte : path) {
    if (name.size() + std::size("%FF") + ellipsis.size() > IgnoredNames::maxNameBytes)
      return name.append(ellipsis);
    if (byte >= '0' && byte <= '9' && name.ends_with('['))
      continue;
    if (byte > ' ' && byte <= '~' && byte != ',' && byte != '%' && byte != '"')
      name += byte;
    else
      name += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return name.empty() ? "\"\"" : name;
}

void IgnoredNames::add(std::string_view path) {
  if (list.size() > maxNames)
    return;
  std::string name = printableName(path);
  if (std::ranges::count(list, name) == 0)
    list.push_back(list.size() == maxNames ? std::string(ellipsis) : std::move(name));
}

} // namespace ingot::server
