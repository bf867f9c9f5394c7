// Decides from a request's headers whether it is answered, and with whom it shares prefixes.
#pragma once

#include "runtime/server/AccessOptions.h"
#include "runtime/server/Http.h"
#include "runtime/server/TextRequest.h"

namespace ingot::server {

class Access {
public:
  /// `host` is the name that the server was told to listen on, and `url` where it does.
  Access(AccessOptions options, const std::string &host, const std::string &url);

  /// Whether the request comes from a page that `--cors-origins` lists.
  bool listsOriginOf(const HttpRequest &request) const;
  /// Refuses what another site's page has made a browser send. A key keeps those out by itself, so
  /// a server that has one refuses only their preflights.
  ApiStatus checkSite(const HttpRequest &request) const;
  ApiStatus checkKey(const HttpRequest &request) const;

  ContentKey cacheScopeOf(const HttpRequest &request, const TextRequest &asked) const;

private:
  bool admitsHost(const std::string &host) const;
  std::optional<size_t> findKey(const HttpRequest &request) const;

  AccessOptions options;
  bool isLoopback;
};

} // namespace ingot::server
