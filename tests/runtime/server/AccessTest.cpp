// Which hosts and origins are admitted, also by a server that other machines reach.
#include "runtime/server/Access.h"

#include <gtest/gtest.h>

namespace ingot::server {
namespace {

const Access loopback({}, "127.0.0.1", "http://127.0.0.1:8080");
const Access everywhere({}, "0.0.0.0", "http://0.0.0.0:8080");

bool admits(const Access &access, const char *host, std::optional<std::string> origin = {}) {
  return access.checkSite({.host = host, .origin = std::move(origin)}).has_value();
}

TEST(Access, ALoopbackServerGoesOnlyByLoopbackNames) {
  for (const char *host : {"localhost", "LocalHost.:9", "a.localhost", "127.0.0.2:1", "[::1]:8080"})
    EXPECT_TRUE(admits(loopback, host)) << host;
  for (const char *host : {"127.0.0.1.example", "localhost.example", "notlocalhost", "192.0.2.1",
                           "localhost@a.example", "localhost:x", "[a.localhost]"})
    EXPECT_FALSE(admits(loopback, host)) << host;
}

TEST(Access, AnotherServerGoesByNamesThatNoSiteCanOwn) {
  for (const char *host : {"192.0.2.1:8080", "[2001:db8::1]", "ingot", "a.local", "a.internal"})
    EXPECT_TRUE(admits(everywhere, host)) << host;
  for (const char *host : {"a.example", "192.0.2.1.example", "a.local.example"})
    EXPECT_FALSE(admits(everywhere, host)) << host;
  EXPECT_TRUE(admits(Access({}, "a.example", "http://192.0.2.1:80"), "A.example"));
}

TEST(Access, OnlyTheServersOwnPageIsNotForeign) {
  EXPECT_TRUE(admits(loopback, "127.0.0.1:8080", "http://localhost:8080"));
  EXPECT_TRUE(admits(everywhere, "ingot:443", "https://ingot"));
  for (const char *origin : {"http://localhost:3000", "http://localhost", "null", "", "file://",
                             "http://localhost:8080.example", "http://a.localhost:8080"})
    EXPECT_FALSE(admits(loopback, "localhost:8080", origin)) << origin;
  EXPECT_FALSE(admits(everywhere, "192.0.2.1", "http://192.0.2.2"));
}

} // namespace
} // namespace ingot::server
