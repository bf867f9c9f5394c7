// Accepts connections, and gives each a thread, so that none can hold up another.
#include "runtime/server/Listener.h"

#include "runtime/server/Limits.h"

#include <array>
#include <cstdio>
#include <list>
#include <memory>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <thread>

namespace ingot::server {
namespace {

void enable(const Descriptor &socket, int level, int option) {
  int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof(on));
}

struct Endpoint {
  std::string address;
  std::string port;
};

/// `ask` is `getsockname` or `getpeername`.
Endpoint endpointOf(const Descriptor &socket, int (*ask)(int, sockaddr *, socklen_t *)) {
  sockaddr_storage storage{};
  auto *address = reinterpret_cast<sockaddr *>(&storage);
  socklen_t size = sizeof(storage);
  ask(socket.get(), address, &size);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return {storage.ss_family == AF_INET6 ? fmt::format("[{}]", host.data()) : host.data(),
          port.data()};
}

/// Raises the limit on open files, and returns the connections that it has room for.
size_t makeRoomForConnections() {
  constexpr rlim_t descriptorsEach = 2;
  constexpr rlim_t reserved = 64;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::clamp<rlim_t>(maxConnections * descriptorsEach + reserved, files.rlim_cur,
                                      files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  rlim_t spare = std::max(files.rlim_cur, 2 * reserved) - reserved;
  return std::min<size_t>(maxConnections, spare / descriptorsEach);
}

/// Only the accepting thread touches the list, and only it closes a socket.
class Clients {
public:
  Clients(const Handler &handler, const Bell &closing, const Bell &ended)
      : handler(handler), closing(closing), ended(ended) {}

  size_t size() const { return clients.size(); }

  void add(Descriptor socket) {
    enable(socket, IPPROTO_TCP, TCP_NODELAY);
    enable(socket, SOL_SOCKET, SO_KEEPALIVE);
    Client &client = clients.emplace_back();
    client.socket = std::move(socket);
    try {
      client.thread = std::jthread([this, &client] { serve(client); });
    } catch (const std::system_error &) {
      clients.pop_back();
      dropLongestWaiting();
    }
  }

  void removeEnded() {
    ended.silence();
    clients.remove_if([](const Client &client) { return client.hasEnded.load(); });
  }

  void dropLongestWaiting() {
    const Client *longest = nullptr;
    int64_t earliest = INT64_MAX;
    for (const Client &client : clients) {
      if (int64_t since = client.waitingSince; since != 0 && since < earliest) {
        longest = &client;
        earliest = since;
      }
    }
    if (longest)
      shutdown(longest->socket.get(), SHUT_RDWR);
  }

  void dropAll() {
    for (const Client &client : clients)
      shutdown(client.socket.get(), SHUT_RDWR);
  }

private:
  struct Client {
    Descriptor socket;
    std::atomic<int64_t> waitingSince = std::chrono::steady_clock::now().time_since_epoch().count();
    std::atomic<bool> hasEnded = false;
    /// Last, so that it is joined before the rest is destroyed.
    std::jthread thread;
  };

  void serve(Client &client) {
    try {
      serveConnection(client.socket.get(), endpointOf(client.socket, getpeername).address, handler,
                      closing, client.waitingSince);
    } catch (const std::exception &error) {
      std::fprintf(stderr, "ingot: dropped a connection: %s\n", error.what());
    }
    client.hasEnded = true;
    ended.ring();
  }

  const Handler &handler;
  const Bell &closing;
  const Bell &ended;
  std::list<Client> clients;
};

} // namespace

Result<Listener> Listener::open(const std::string &host, uint16_t port) {
  addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo *first = nullptr;
  if (int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first))
    return fail("--host '{}' is not an address: {}", host, gai_strerror(error));
  std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(first, freeaddrinfo);
  // Clients try every address of a name such as localhost, but some of them have only IPv4.
  const addrinfo *chosen = first;
  while (chosen->ai_family != AF_INET && chosen->ai_next)
    chosen = chosen->ai_next;

  Listener listener;
  listener.socket =
      Descriptor(::socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  int socket = listener.socket.get();
  if (socket >= 0)
    enable(listener.socket, SOL_SOCKET, SO_REUSEADDR);
  if (socket < 0 || bind(socket, chosen->ai_addr, chosen->ai_addrlen) < 0 ||
      listen(socket, SOMAXCONN) < 0)
    return fail("cannot listen on --host {} --port {}: {}", host, port, lastSystemError());
  Endpoint own = endpointOf(listener.socket, getsockname);
  listener.address = fmt::format("http://{}:{}", own.address, own.port);
  return listener;
}

Status Listener::run(const Handler &handler, const Bell &stop,
                     const std::function<void()> &onStop) && {
  constexpr int retryMilliseconds = 20;
  INGOT_ASSIGN(Bell closing, Bell::create());
  INGOT_ASSIGN(Bell ended, Bell::create());
  size_t capacity = makeRoomForConnections();
  Clients clients(handler, closing, ended);
  bool isFull = false;
  for (uint64_t stops = 0; stops == 0 || clients.size() > 0;) {
    std::array<pollfd, 3> watched = {{{isFull ? -1 : socket.get(), POLLIN, 0},
                                      {stop.descriptor(), POLLIN, 0},
                                      {ended.descriptor(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), isFull ? retryMilliseconds : -1);
    clients.removeEnded();
    isFull = false;
    if (watched[0].revents != 0) {
      Descriptor accepted;
      if (clients.size() < capacity)
        accepted = Descriptor(accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (accepted.get() >= 0)
        clients.add(std::move(accepted));
      else
        isFull = clients.size() >= capacity || (errno != EAGAIN && errno != ECONNABORTED);
    }
    if (isFull)
      clients.dropLongestWaiting();

    stops += stop.silence();
    if (stops > 0 && socket.get() >= 0) {
      socket = Descriptor();
      closing.ring();
      onStop();
    }
    if (stops > 1)
      clients.dropAll();
  }
  return {};
}

} // namespace ingot::server
