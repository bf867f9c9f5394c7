#include "runtime/server/wire/EventStream.h"

#include <nlohmann/json.hpp>

namespace ingot::server {

void EventStream::send(std::string_view name, const std::function<void(JsonWriter &)> &write) {
  JsonWriter out(sink, name.empty() ? "data: " : fmt::format("event: {}\ndata: ", name));
  write(out);
  sink(out.takeRest() + "\n\n");
  sentAt = Clock::now();
}

void EventStream::sendTyped(std::string_view type, const std::function<void(JsonWriter &)> &write) {
  send(type, [&](JsonWriter &out) {
    out.openObject({{"type", type}});
    write(out);
    out.close();
  });
}

} // namespace ingot::server
