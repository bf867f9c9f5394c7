// The log keeps clients' text harmless, and never holds up a request.
#include "runtime/server/RequestLog.h"

#include <gmock/gmock.h>

#include <array>
#include <fcntl.h>

namespace ingot::server {
namespace {

using testing::HasSubstr;

class RequestLogTest : public testing::Test {
protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
    ASSERT_EQ(fcntl(reader.get(), F_SETFL, O_NONBLOCK), 0);
  }

  std::string readAll() const {
    std::string text(1 << 20, '\0');
    text.resize(std::max<ssize_t>(read(reader.get(), text.data(), text.size()), 0));
    return text;
  }

  Descriptor reader;
  Descriptor writer;
};

TEST_F(RequestLogTest, AClientCannotWriteALineOrAnEscape) {
  HttpRequest request{.method = "GET", .path = "/a\n\x1b[2J" + std::string(9999, 'b')};
  RequestLog(writer.get()).add(&request, {.status = HttpStatus::NotFound});
  std::string line = readAll();
  EXPECT_THAT(line, HasSubstr("GET /a%0A%1B[2Jbb"));
  EXPECT_LT(line.size(), 200);
}

TEST_F(RequestLogTest, LinesThatNobodyReadsAreCounted) {
  RequestLog log(writer.get());
  constexpr size_t count = 50000;
  for (size_t index = 0; index < count; ++index)
    log.add(nullptr, {});
  size_t written = std::ranges::count(readAll(), '\n');
  log.add(nullptr, {});
  EXPECT_THAT(readAll(), HasSubstr(fmt::format("{} lines were dropped", count - written)));
}

} // namespace
} // namespace ingot::server
