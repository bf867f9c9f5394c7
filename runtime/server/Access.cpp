#include "runtime/server/Access.h"

#include "runtime/server/Authority.h"

#include <algorithm>
#include <array>
#include <climits>
#include <strings.h>
#include <unistd.h>

namespace ingot::server {
namespace {

/// Whether only the local network can give the name an address, so that no site can own it.
bool isLocalName(const std::string &name) {
  return name.find('.') == name.npos || name.ends_with(".local") || name.ends_with(".internal") ||
         name.ends_with(".home.arpa");
}

/// Takes the same time wherever the two keys differ.
bool isSameKey(std::string_view given, std::string_view key) {
  if (given.size() != key.size())
    return false;
  volatile int difference = 0;
  for (size_t index = 0; index < key.size(); ++index)
    difference = difference | (key[index] ^ given[index]);
  return difference == 0;
}

bool bearsKey(const HttpRequest &request, std::string_view key) {
  constexpr std::string_view scheme = "Bearer ";
  bool isBearer = strncasecmp(request.authorization.c_str(), "Bearer ", scheme.size()) == 0;
  return isSameKey(request.apiKey, key) ||
         (isBearer &&
          isSameKey(std::string_view(request.authorization).substr(scheme.size()), key));
}

bool isFromOwnPage(const HttpRequest &request) {
  std::optional<Origin> origin = Origin::parse(*request.origin);
  std::optional<Authority> host = Authority::parse(request.host);
  return origin && host && origin->isServedBy(*host);
}

} // namespace

Access::Access(AccessOptions given, const std::string &host, const std::string &url)
    : options(std::move(given)),
      isLoopback(Origin::parse(url).value_or(Origin()).authority.isLoopback()) {
  options.hosts.push_back(host);
  std::array<char, HOST_NAME_MAX + 1> machine{};
  if (!isLoopback && gethostname(machine.data(), HOST_NAME_MAX) == 0)
    options.hosts.emplace_back(machine.data());
}

bool Access::listsOriginOf(const HttpRequest &request) const {
  if (!request.origin)
    return false;
  std::optional<Origin> origin = Origin::parse(*request.origin);
  return std::ranges::any_of(options.origins, [&](const std::string &listed) {
    return listed == "*" || listed == request.origin || (origin && Origin::parse(listed) == origin);
  });
}

bool Access::admitsHost(const std::string &text) const {
  // Browsers always send one.
  if (text.empty())
    return true;
  std::optional<Authority> host = Authority::parse(text);
  if (!host)
    return false;
  if (host->isLoopback() || (!isLoopback && (host->isAddress() || isLocalName(host->name))))
    return true;
  return std::ranges::any_of(options.hosts, [&](const std::string &listed) {
    return listed == "*" || Authority::parse(listed).value_or(Authority()).name == host->name;
  });
}

ApiStatus Access::checkSite(const HttpRequest &request) const {
  auto refuse = [](std::string message, std::string code) {
    return failWith(HttpStatus::Forbidden, std::move(message), {}, std::move(code));
  };
  bool isOpen = options.keys.empty();
  // A site can point its own name at this server, and its pages then count as the server's own.
  if (isOpen && !admitsHost(request.host))
    return refuse(fmt::format("the server does not go by the name '{}'; admit it with "
                              "--allow-host, or set --api-key",
                              request.host),
                  "host_not_allowed");
  if (request.origin && (isOpen || request.isPreflight) && !isFromOwnPage(request) &&
      !listsOriginOf(request))
    return refuse(fmt::format("pages from '{}' may not use the server; admit them with "
                              "--cors-origins",
                              *request.origin),
                  "origin_not_allowed");
  // A page that loads a URL as a picture or a script sends no origin. A link may lead here.
  if (isOpen && !request.origin && request.isEmbeddedElsewhere &&
      std::ranges::count(options.origins, "*") == 0)
    return refuse("another site's page may not load this URL", "origin_not_allowed");
  return {};
}

std::optional<size_t> Access::findKey(const HttpRequest &request) const {
  std::optional<size_t> found;
  for (size_t index = 0; index < options.keys.size(); ++index)
    if (bearsKey(request, options.keys[index]))
      found = index;
  return found;
}

ApiStatus Access::checkKey(const HttpRequest &request) const {
  if (options.keys.empty() || findKey(request))
    return {};
  return failWith(HttpStatus::Unauthorized,
                  "the API key is missing or wrong; send it as 'Authorization: Bearer KEY' or "
                  "as 'X-Api-Key: KEY'",
                  {}, "invalid_api_key");
}

ContentKey Access::cacheScopeOf(const HttpRequest &request, const TextRequest &asked) const {
  // A salt is a client's own wish to be apart, so it holds even where all others share.
  if (options.sharesPrefixes)
    return asked.cacheSalt;
  ContentKey key = {findKey(request).value_or(0), 0};
  std::array parts = {key, contentKeyOf(std::as_bytes(std::span(request.peer))), asked.user,
                      asked.cacheSalt};
  return contentKeyOf(std::as_bytes(std::span(parts)));
}

} // namespace ingot::server
