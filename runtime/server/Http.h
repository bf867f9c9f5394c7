// Speaks HTTP/1.1 on one connection.
#pragma once

#include "runtime/server/Descriptor.h"
#include "runtime/server/MemoryBudget.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <vector>

namespace ingot::server {

/// All of a request but its body.
struct HttpRequest {
  /// HEAD is given as GET.
  std::string method;
  /// Without the query.
  std::string path;
  /// The client's address, without its port.
  std::string peer;
  std::string authorization;
  /// The header X-Api-Key.
  std::string apiKey;
  std::string host;
  std::optional<std::string> origin;
  /// A browser asks whether its page may send a request, and with which headers.
  bool isPreflight = false;
  std::string wantedHeaders;
  /// A browser says that it loads the URL into a page of another origin.
  bool isEmbeddedElsewhere = false;
  /// It has the header Anthropic-Version.
  bool isFromAnthropicClient = false;
};

struct HttpHead {
  HttpStatus status = HttpStatus::Ok;
  std::string_view contentType = "application/json";
  std::vector<std::pair<std::string_view, std::string_view>> headers;
};

/// The line to the client of one request. Once the client has gone, writing does nothing.
class Responder {
public:
  virtual ~Responder() = default;

  /// Reads the body, and adds it to `charge` as it arrives. A handler that answers without this has
  /// none of the body kept, and ends the connection.
  virtual ApiResult<std::string> readBody(size_t mostBytes, Charge &charge) = 0;
  /// Whether the client has left or stalled before its request was whole.
  virtual bool isCutShort() const = 0;

  /// For whichever response follows.
  virtual void addHeader(std::string name, std::string value) = 0;
  /// Has `prepare` called just before that response's head is written. It may add headers.
  virtual void beforeHead(std::function<void(HttpStatus)> prepare) = 0;
  virtual void send(const HttpHead &head, std::string_view body) = 0;
  /// In place of `send`, for a body that comes in pieces. It ends when the handler returns.
  virtual void startStream(const HttpHead &head) = 0;
  virtual void sendPiece(std::string_view piece) = 0;

  /// Waits for the bell, or for so long, and silences it. Returns false at once if the client goes.
  virtual bool waitFor(const Bell &bell, std::chrono::milliseconds patience) = 0;
  virtual bool isClientGone() = 0;
};

/// Answers a request, or what was sent in place of one.
using Handler = std::function<void(const ApiResult<HttpRequest> &, Responder &)>;

/// Serves requests until the client leaves or stalls, or `closing` rings; a request that has
/// arrived by then is still answered. `waitingSince` holds the steady clock's count from when the
/// wait for a request began, and 0 while one is being answered.
void serveConnection(int socket, const std::string &peer, const Handler &handler,
                     const Bell &closing, std::atomic<int64_t> &waitingSince);

} // namespace ingot::server
