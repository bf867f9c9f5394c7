// Takes a custom tool's plain text out of the JSON arguments that the model wrote for it.
#pragma once

#include <string>
#include <string_view>

namespace ingot::server {

/// The text is that of the first string under the key `customParameter`.
class CustomInput {
public:
  /// Returns the text that has become certain. `arguments` must be whole characters.
  std::string push(std::string_view arguments);
  /// Returns all the arguments if they had no such string, so that the tool can say what is wrong.
  std::string finish();

private:
  enum class Phase { Key, Text, Done };

  bool findText();

  Phase phase = Phase::Key;
  std::string held;
  /// How far `held` has been searched for the key.
  size_t searched = 0;
};

} // namespace ingot::server
