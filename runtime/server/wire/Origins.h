// Where each member of a translated request was in the client's own.
#pragma once

#include "runtime/server/ApiError.h"

#include <map>

namespace ingot::server {

class Origins {
public:
  /// `path` is such as `messages[2]`. It stands for all that is within it too.
  void add(std::string path, std::string origin);
  /// Puts the origin of the error's parameter in its place, in the message too.
  ApiError reword(ApiError error) const;
  size_t memoryBytes() const;

private:
  std::map<std::string, std::string, std::less<>> origins;
};

} // namespace ingot::server
