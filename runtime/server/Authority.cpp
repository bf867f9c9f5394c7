#include "runtime/server/Authority.h"

#include <algorithm>
#include <arpa/inet.h>
#include <charconv>

namespace ingot::server {

static std::string toLower(std::string_view text) {
  std::string lower(text);
  for (char &byte : lower)
    if (byte >= 'A' && byte <= 'Z')
      byte += 'a' - 'A';
  return lower;
}

static bool isName(std::string_view text) {
  return !text.empty() &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-._") == text.npos;
}

std::optional<Authority> Authority::parse(std::string_view text) {
  Authority authority;
  if (size_t colon = text.rfind(':'); colon != text.npos && !text.ends_with(']')) {
    auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(),
                                        authority.port.emplace());
    if (error != std::errc() || end != text.data() + text.size())
      return std::nullopt;
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    authority.name = toLower(text.substr(1, text.size() - 2));
    return authority.isAddress() ? std::optional(authority) : std::nullopt;
  }
  authority.name = toLower(text.substr(0, text.size() - text.ends_with('.')));
  return isName(authority.name) ? std::optional(authority) : std::nullopt;
}

bool Authority::isAddress() const {
  in6_addr address{};
  return inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &address) == 1;
}

bool Authority::isLoopback() const {
  if (in6_addr address{}; inet_pton(AF_INET6, name.c_str(), &address) == 1)
    return IN6_IS_ADDR_LOOPBACK(&address);
  if (isAddress())
    return name.starts_with("127.");
  // RFC 6761 reserves these names.
  return name == "localhost" || name.ends_with(".localhost");
}

static Authority withoutDefaultPort(Authority authority, std::string_view scheme) {
  if ((scheme == "http" && authority.port == 80) || (scheme == "https" && authority.port == 443))
    authority.port.reset();
  return authority;
}

std::optional<Origin> Origin::parse(std::string_view text) {
  constexpr std::string_view separator = "://";
  text.remove_suffix(text.ends_with('/'));
  size_t end = text.find(separator);
  if (end == text.npos)
    return std::nullopt;
  std::string scheme = toLower(text.substr(0, end));
  std::optional<Authority> authority = Authority::parse(text.substr(end + separator.size()));
  if (!isName(scheme) || !authority)
    return std::nullopt;
  return Origin{scheme, withoutDefaultPort(*authority, scheme)};
}

bool Origin::isServedBy(const Authority &host) const {
  Authority server = withoutDefaultPort(host, scheme);
  auto isUsualLoopback = [](const std::string &name) {
    return name == "localhost" || name == "127.0.0.1" || name == "::1";
  };
  return (scheme == "http" || scheme == "https") && authority.port == server.port &&
         (authority.name == server.name ||
          (isUsualLoopback(authority.name) && isUsualLoopback(server.name)));
}

} // namespace ingot::server
