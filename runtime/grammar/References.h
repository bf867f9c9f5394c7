// Finds the schema that a `$ref` names.
#pragma once

#include "support/Result.h"

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <optional>

namespace ingot::grammar {

class References {
public:
  using Json = nlohmann::ordered_json;

  explicit References(const Json &root) : root(root) {}

  /// `reference` is a JSON pointer after '#', or names an `$anchor` or `$id`. It must outlive this.
  /// Null if it leads to another document, which is never fetched.
  Result<const Json *> resolve(std::string_view reference);

private:
  Result<const Json *> search(std::string_view reference);
  void collectNames(const Json &value);

  const Json &root;
  std::map<std::string_view, const Json *> targets;
  std::optional<std::map<std::string, const Json *, std::less<>>> named;
};

} // namespace ingot::grammar
