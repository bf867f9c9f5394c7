// The names of what one request asked for, and the server did not act on.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::server {

class IgnoredNames {
public:
  static constexpr size_t maxNames = 32;
  static constexpr size_t maxNameBytes = 96;

  /// A strict server refuses an unknown parameter, in place of ignoring it.
  explicit IgnoredNames(bool isStrict = false) : refuses(isStrict) {}
  bool isStrict() const { return refuses; }

  /// `path` may be any bytes. Its indexes are dropped, so that `a[0].b` and `a[1].b` count as one.
  void add(std::string_view path);

  /// Distinct, and followed by "..." if there are more than `maxNames`. Each is printable ASCII
  /// without a space or a comma, so a header or a log can hold it as it is.
  std::span<const std::string> names() const { return list; }

private:
  bool refuses;
  std::vector<std::string> list;
};

} // namespace ingot::server
