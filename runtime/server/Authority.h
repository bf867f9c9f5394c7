// Reads the names of hosts and the origins of pages, as headers and flags spell them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ingot::server {

/// A host and a port.
struct Authority {
  /// Takes `name`, `name:port` or `[address]:port`.
  static std::optional<Authority> parse(std::string_view text);

  bool isAddress() const;
  /// Whether it means this machine, whatever a name server says.
  bool isLoopback() const;
  bool operator==(const Authority &) const = default;

  /// In lower case, without brackets or a dot at its end.
  std::string name;
  std::optional<uint16_t> port;
};

struct Origin {
  /// Takes `scheme://authority`, perhaps with a slash at its end.
  static std::optional<Origin> parse(std::string_view text);

  /// Whether a browser names this origin's server so in `Host`.
  bool isServedBy(const Authority &host) const;
  bool operator==(const Origin &) const = default;

  /// In lower case.
  std::string scheme;
  /// Without the scheme's default port.
  Authority authority;
};

} // namespace ingot::server
