// Whom the server answers, as its flags say.
#pragma once

#include <string>
#include <vector>

namespace ingot::server {

struct AccessOptions {
  /// If there are any, a client must bear one.
  std::vector<std::string> keys;
  /// Each is an `Origin`, `null`, or `*` for all.
  std::vector<std::string> origins;
  /// Each is an `Authority`, whose port does not count, or `*` for all.
  std::vector<std::string> hosts;
  bool sharesPrefixes = false;
};

} // namespace ingot::server
