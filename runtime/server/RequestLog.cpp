#include "runtime/server/RequestLog.h"

#include <poll.h>

namespace ingot::server {

/// A client's text, made short and unable to end a line or to steer a terminal.
static std::string loggable(std::string_view text) {
  constexpr size_t mostBytes = 96;
  std::string shown;
  for (uint8_t byte : text.substr(0, mostBytes))
    shown += byte > ' ' && byte <= '~' ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  return text.size() > mostBytes ? shown + "..." : shown;
}

static std::string describeWork(const Usage &usage) {
  return fmt::format(": prompt {} tokens, {} cached, {:.1f}/s; reply {} tokens, {:.1f}/s",
                     usage.promptTokens, usage.cachedTokens, usage.promptRate(),
                     usage.completionTokens, usage.generationRate());
}

void RequestLog::add(const HttpRequest *request, const RequestRecord &record) {
  std::optional<HttpStatus> status = record.status;
  std::string line = "- - -";
  if (request)
    line =
        fmt::format("{} {} {}", request->peer, loggable(request->method), loggable(request->path));
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - record.began;
  line += fmt::format(" {} {:.2f} s", status ? std::to_string(static_cast<int>(*status)) : "-",
                      taken.count());
  if (record.usage && record.usage->promptTokens > 0)
    line += describeWork(*record.usage);
  // An error's message may quote the request.
  if (const std::optional<ApiError> &error = record.error)
    line += fmt::format("; error {}{}{}",
                        error->code.empty() ? std::to_string(static_cast<int>(error->status))
                                            : error->code,
                        error->parameter.empty() ? "" : " in ", loggable(error->parameter));
  else if (!record.finishReason.empty())
    line += fmt::format("; {}", record.finishReason);
  else if (record.usage || !status)
    line += "; the client left";
  std::scoped_lock lock(mutex);
  write(std::move(line));
}

void RequestLog::addIgnored(std::span<const std::string> names) {
  // Clients choose the names, so there may be no end of them.
  constexpr size_t mostNames = 1024;
  std::scoped_lock lock(mutex);
  for (const std::string &name : names)
    if (ignored.size() < mostNames && ignored.insert(name).second)
      write(fmt::format("ignoring '{}' in requests", name));
}

void RequestLog::write(std::string line) {
  if (droppedLines > 0)
    line = fmt::format("{} lines were dropped, as the log was not read\n{}", droppedLines, line);
  line += '\n';
  // A pipe that is ready takes 4096 bytes at once, which is more than any line.
  pollfd watched = {descriptor, POLLOUT, 0};
  bool isWritten = poll(&watched, 1, 0) == 1 && ::write(descriptor, line.data(), line.size()) > 0;
  droppedLines = isWritten ? 0 : droppedLines + 1;
}

} // namespace ingot::server
