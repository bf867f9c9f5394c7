// Cuts a stream of text at the first stop string.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::server {

/// If the stop strings and each piece of text are valid UTF-8, so is each piece returned.
class StopScanner {
public:
  /// No stop string may be empty.
  explicit StopScanner(std::shared_ptr<const std::vector<std::string>> stops)
      : stops(std::move(stops)) {}

  /// Returns the text that is now known to come before any stop string.
  std::string push(std::string_view text);
  /// Returns the text that was held back in vain.
  std::string finish();
  bool hasStopped() const { return !found.empty(); }
  /// The stop string that has been found, if any.
  std::string_view match() const { return found; }

private:
  std::shared_ptr<const std::vector<std::string>> stops;
  std::string held;
  std::string_view found;
};

} // namespace ingot::server
