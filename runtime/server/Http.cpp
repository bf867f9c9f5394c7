// Speaks HTTP/1.1 on one connection, through Boost.Beast.
#include "runtime/server/Http.h"

#include "runtime/server/Limits.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <array>
#include <optional>
#include <poll.h>
#include <sstream>
#include <sys/socket.h>

namespace ingot::server {
namespace {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;
using Parser = http::request_parser<http::string_body>;

constexpr size_t readBytes = 16 << 10;
constexpr std::chrono::seconds maxLinger{10};
constexpr int noDescriptor = -1;

/// Returns whether the socket is ready for `events` before the bell rings or the time is up. A
/// socket that has failed counts as ready.
bool awaitSocket(int socket, short events, int bell, std::chrono::milliseconds patience) {
  std::array<pollfd, 2> watched = {{{socket, events, 0}, {bell, POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), patience.count()) < 0 && errno == EINTR) {
  }
  return watched[0].revents != 0;
}

class Connection final : public Responder {
public:
  Connection(int socket, const std::string &peer, const Bell &closing,
             std::atomic<int64_t> &waitingSince)
      : socket(socket), peer(peer), closing(closing), waitingSince(waitingSince) {}

  /// Empty if the client has left or stalled, or the server is closing.
  std::optional<ApiResult<HttpRequest>> readHead() {
    parser.emplace();
    parser->header_limit(maxHeaderBytes);
    // The limit depends on the route.
    parser->body_limit(UINT64_MAX);
    keepsAlive = isHead = isStreaming = false;
    addedHeaders.clear();
    prepareHead = nullptr;
    while (!parser->is_header_done()) {
      ApiStatus status = parseMore();
      if (hasStopped)
        return std::nullopt;
      if (!status)
        return tl::unexpected(status.error());
    }
    ApiResult<HttpRequest> request = adopt(parser->get());
    // Many short headers take twenty times their size.
    parser->get().clear();
    if (parser->is_done())
      waitingSince = 0;
    return request;
  }

  ApiResult<std::string> readBody(size_t mostBytes, Charge &charge) override {
    ApiStatus status = receiveBody(mostBytes, charge);
    // Freeing the body takes so long that every other one would be refused meanwhile.
    if (!status)
      charge = charge.another();
    std::string body = std::move(parser->get().body());
    INGOT_TRY(status);
    waitingSince = 0;
    return body;
  }

  bool isCutShort() const override { return hasStopped; }

  /// Ends the response. Returns whether another request may follow.
  bool finish() {
    if (isStreaming && isChunked && !isHead)
      write("0\r\n\r\n");
    waitingSince = Clock::now().time_since_epoch().count();
    if (!parser->is_done() && !hasStopped)
      discardInput();
    return keepsAlive && !isBroken && !hasStopped;
  }

  void addHeader(std::string name, std::string value) override {
    addedHeaders.emplace_back(std::move(name), std::move(value));
  }

  void beforeHead(std::function<void(HttpStatus)> prepare) override {
    prepareHead = std::move(prepare);
  }

  void send(const HttpHead &head, std::string_view body) override {
    auto response = makeResponse(head);
    response.content_length(body.size());
    write(spell(response).append(isHead ? "" : body));
  }

  void startStream(const HttpHead &head) override {
    keepsAlive &= isChunked;
    isStreaming = true;
    auto response = makeResponse(head);
    response.chunked(isChunked);
    write(spell(response));
  }

  void sendPiece(std::string_view piece) override {
    if (!piece.empty() && !isHead)
      write(isChunked ? fmt::format("{:x}\r\n{}\r\n", piece.size(), piece) : std::string(piece));
  }

  bool waitFor(const Bell &bell, std::chrono::milliseconds patience) override {
    isBroken = isBroken || awaitSocket(socket, POLLRDHUP, bell.descriptor(), patience);
    bell.silence();
    return !isBroken;
  }

  bool isClientGone() override {
    isBroken = isBroken || awaitSocket(socket, POLLRDHUP, noDescriptor, {});
    return isBroken;
  }

private:
  static tl::unexpected<ApiError> explain(boost::beast::error_code error) {
    if (error == http::error::header_limit)
      return failWith(HttpStatus::HeadersTooLarge,
                      fmt::format("the headers exceed the limit of {} KiB", maxHeaderBytes >> 10));
    return failWith(HttpStatus::BadRequest, "the request is not valid HTTP: " + error.message());
  }

  /// The parser stops at the end of the headers, and of each chunk.
  ApiStatus parseMore() {
    hasStopped = (isStarved || input.size() == 0) && !receive();
    if (hasStopped)
      return fail("the request is cut short");
    boost::beast::error_code error;
    input.consume(parser->put(input.data(), error));
    isStarved = error == http::error::need_more;
    if (error && !isStarved)
      return explain(error);
    // Beast does not limit the line that starts a chunk.
    if (isStarved && input.size() > maxHeaderBytes)
      return explain(http::error::header_limit);
    return {};
  }

  ApiStatus receiveBody(size_t mostBytes, Charge &charge) {
    auto checkSize = [&](uint64_t bytes) -> ApiStatus {
      if (bytes <= mostBytes)
        return {};
      return failWith(HttpStatus::ContentTooLarge,
                      fmt::format("the body exceeds the limit of {} MiB", mostBytes >> 20));
    };
    // A body goes on only while there is room for its JSON and a copy. Otherwise a burst would fill
    // the budget with bodies, and all would be refused once they had arrived.
    constexpr size_t laterCopies = 2;
    // A length that is only announced takes nothing from the budget, or it would be cheap to block.
    uint64_t announced = parser->content_length().value_or(0);
    INGOT_TRY(checkSize(announced));
    INGOT_TRY(charge.checkRoom((1 + laterCopies) * announced, "the body"));
    if (awaitsContinue && !parser->is_done())
      write("HTTP/1.1 100 Continue\r\n\r\n");
    // A body of unknown length is copied as it grows.
    size_t copies = parser->chunked() ? 2 : 1;
    const std::string &body = parser->get().body();
    while (!parser->is_done()) {
      size_t before = body.size();
      INGOT_TRY(parseMore());
      INGOT_TRY(checkSize(body.size()));
      INGOT_TRY(charge.add(copies * (body.size() - before), "the body"));
      INGOT_TRY(charge.checkRoom(laterCopies * body.size(), "the body"));
    }
    // These would be a chunked body's trailers.
    parser->get().clear();
    return {};
  }

  /// Closing with unread input would reset the connection, and a client that sends all of its body
  /// before it reads would lose the response.
  void discardInput() {
    shutdown(socket, SHUT_WR);
    for (auto end = Clock::now() + maxStall; Clock::now() < end && receive(maxLinger);)
      input.clear();
  }

  ApiResult<HttpRequest> adopt(const http::request<http::string_body> &head) {
    if (head.count(http::field::host) > 1 || head.count(http::field::origin) > 1)
      return fail("the request is not valid HTTP: it repeats Host or Origin");
    keepsAlive = head.keep_alive();
    isChunked = head.version() >= 11;
    isHead = head.method() == http::verb::head;
    awaitsContinue = isChunked && boost::beast::iequals(head[http::field::expect], "100-continue");
    std::string target(head.target());
    auto site = head["Sec-Fetch-Site"];
    HttpRequest request{.method = isHead ? "GET" : std::string(head.method_string()),
                        .path = target.substr(0, target.find('?')),
                        .peer = peer,
                        .authorization = std::string(head[http::field::authorization]),
                        .apiKey = std::string(head["X-Api-Key"]),
                        .host = std::string(head[http::field::host]),
                        .wantedHeaders =
                            std::string(head[http::field::access_control_request_headers]),
                        .isEmbeddedElsewhere = (site == "cross-site" || site == "same-site") &&
                                               head["Sec-Fetch-Mode"] != "navigate",
                        .isFromAnthropicClient = head.count("Anthropic-Version") > 0};
    if (head.count(http::field::origin) > 0) {
      request.origin = std::string(head[http::field::origin]);
      request.isPreflight = head.method() == http::verb::options;
    }
    return request;
  }

  http::response<http::empty_body> makeResponse(const HttpHead &head) {
    if (prepareHead)
      prepareHead(head.status);
    keepsAlive &= parser->is_done();
    keepsAlive = keepsAlive && !awaitSocket(closing.descriptor(), POLLIN, noDescriptor, {});
    http::response<http::empty_body> response(static_cast<http::status>(head.status), 11);
    response.keep_alive(keepsAlive);
    response.set(http::field::content_type, std::string(head.contentType));
    response.set("X-Content-Type-Options", "nosniff");
    for (auto [name, value] : head.headers)
      response.set(std::string(name), std::string(value));
    for (const auto &[name, value] : addedHeaders)
      response.set(name, value);
    return response;
  }

  static std::string spell(const http::response<http::empty_body> &response) {
    std::ostringstream text;
    text << response.base();
    return text.str();
  }

  bool receive(std::chrono::seconds patience = maxStall) {
    if (!awaitSocket(socket, POLLIN, closing.descriptor(), patience))
      return false;
    ssize_t count = recv(socket, input.prepare(readBytes).data(), readBytes, MSG_DONTWAIT);
    input.commit(std::max<ssize_t>(count, 0));
    return count > 0;
  }

  void write(std::string_view bytes) {
    while (!bytes.empty() && !isBroken) {
      ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count >= 0)
        bytes.remove_prefix(count);
      else
        isBroken = errno != EAGAIN || !awaitSocket(socket, POLLOUT, noDescriptor, maxStall);
    }
  }

  int socket;
  const std::string &peer;
  const Bell &closing;
  std::atomic<int64_t> &waitingSince;
  boost::beast::flat_buffer input;
  std::optional<Parser> parser;
  std::vector<std::pair<std::string, std::string>> addedHeaders;
  std::function<void(HttpStatus)> prepareHead;
  /// The parser can do nothing with the input that there is.
  bool isStarved = false;
  /// No more input comes.
  bool hasStopped = false;
  bool awaitsContinue = false;
  bool isBroken = false;
  bool keepsAlive = false;
  bool isChunked = true;
  bool isHead = false;
  bool isStreaming = false;
};

} // namespace

void serveConnection(int socket, const std::string &peer, const Handler &handler,
                     const Bell &closing, std::atomic<int64_t> &waitingSince) {
  Connection connection(socket, peer, closing, waitingSince);
  while (std::optional<ApiResult<HttpRequest>> request = connection.readHead()) {
    handler(*request, connection);
    if (!connection.finish())
      return;
  }
}

} // namespace ingot::server
