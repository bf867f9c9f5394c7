// Carries a request's replies from the device's thread, which never waits for a client.
#pragma once

#include "runtime/server/Descriptor.h"
#include "runtime/server/Reply.h"

#include <deque>
#include <mutex>

namespace ingot::server {

struct Update {
  size_t choice = 0;
  Delta delta;
  /// For the memory of the delta.
  Charge charge;
  /// Set in a choice's last update.
  std::optional<batching::Outcome> outcome;
  /// Of the tokens since the last update.
  int64_t reasoningTokens = 0;
  /// An update that has this has nothing else.
  std::optional<batching::Progress> progress;
};

class Mailbox {
public:
  explicit Mailbox(Bell bell) : bell(std::move(bell)) {}

  /// Returns false, and drops the update, once the request has failed.
  bool post(ApiResult<Update> update) {
    {
      std::scoped_lock lock(mutex);
      if (hasFailed)
        return false;
      hasFailed = !update;
      updates.push_back(std::move(update));
    }
    bell.ring();
    return true;
  }

  /// Fails the request ahead of all that waits, which frees that even if the client never reads.
  void abandon(ApiError error) {
    {
      std::scoped_lock lock(mutex);
      updates.clear();
      updates.emplace_back(tl::unexpected(std::move(error)));
      hasFailed = true;
    }
    bell.ring();
  }

  std::optional<ApiResult<Update>> take() {
    std::scoped_lock lock(mutex);
    if (updates.empty())
      return std::nullopt;
    ApiResult<Update> update = std::move(updates.front());
    updates.pop_front();
    return update;
  }

  const Bell bell;

private:
  std::mutex mutex;
  std::deque<ApiResult<Update>> updates;
  bool hasFailed = false;
};

} // namespace ingot::server
