#include "runtime/server/wire/Origins.h"

namespace ingot::server {

void Origins::add(std::string path, std::string origin) {
  origins.insert_or_assign(std::move(path), std::move(origin));
}

ApiError Origins::reword(ApiError error) const {
  std::string_view path = error.parameter;
  while (!origins.contains(path)) {
    size_t last = path.find_last_of(".[");
    if (last == path.npos)
      return error;
    path = path.substr(0, last);
  }
  const std::string &origin = origins.find(path)->second;
  if (error.message.starts_with(fmt::format("'{}'", error.parameter)))
    error.message.replace(1, error.parameter.size(), origin);
  error.parameter = origin;
  return error;
}

size_t Origins::memoryBytes() const {
  constexpr size_t nodeBytes = 128;
  size_t bytes = 0;
  for (const auto &[path, origin] : origins)
    bytes += nodeBytes + path.size() + origin.size();
  return bytes;
}

} // namespace ingot::server
