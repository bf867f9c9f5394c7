// Reads the members of a request, and says which is at fault.
#pragma once

#include "runtime/server/IgnoredNames.h"
#include "runtime/server/Json.h"
#include "runtime/server/MemoryBudget.h"

#include <memory>
#include <optional>
#include <vector>

namespace ingot::server {

/// Reads an object's members by name; null counts as absent. A member that is wrong reads as absent
/// too, and the first such fault is kept for `finish`, also from the objects within.
class Fields {
public:
  /// `request` is any charge of the request that the body is from. `ignored` must outlive the
  /// fields.
  static ApiResult<Fields> parse(std::string_view body, const Charge &request,
                                 IgnoredNames &ignored);
  /// The fields of an object that was made from this request's body.
  ApiResult<Fields> translated(Json body) const;

  const Json *any(std::string_view name);
  std::optional<bool> flag(std::string_view name);
  /// A number such as 40.0 is one too.
  std::optional<int64_t> integer(std::string_view name, int64_t least, int64_t most);
  std::optional<double> number(std::string_view name, double least, double most);
  std::optional<std::string> text(std::string_view name);
  std::string requiredText(std::string_view name);
  /// One of `allowed`.
  std::optional<std::string> choice(std::string_view name,
                                    std::initializer_list<std::string_view> allowed);
  /// An object that is absent has no members.
  Fields object(std::string_view name);
  std::vector<Fields> objects(std::string_view name);

  bool has(std::string_view name) const;
  bool hasText(std::string_view name) const;
  const Json &json() const { return *members; }
  /// A copy of the members that have not been asked for.
  Json unread() const;
  /// Where this object is in the body, such as `messages[2]`.
  std::string ownPath() const { return path.substr(0, path.size() - 1); }
  /// For the memory of the whole document.
  const Charge &charge() const;

  void refuse(std::string_view name, std::string_view complaint);
  void refuse(ApiError error);
  /// Accepts members that cannot change the result.
  void pass(std::initializer_list<std::string_view> names);
  /// Refuses a parameter that the server knows and lacks, unless it has one of the values with
  /// which it does nothing.
  void onlyNeutral(std::string_view name, std::span<const Json> neutral = {});
  void onlyNeutral(std::string_view name, std::initializer_list<Json> neutral);
  /// Tells the client that a member had no effect.
  void noteIgnored(std::string_view name);
  IgnoredNames &ignored() const;
  /// Does that for the members that were not asked for. A strict server refuses them.
  void ignoreRest();
  /// The first fault so far.
  ApiStatus status() const;
  /// `ignoreRest`, then `status`.
  ApiStatus finish();

private:
  struct Document;
  Fields(std::shared_ptr<Document> document, const Json &members, std::string path);
  const Json *find(std::string_view name) const;
  const Json *expect(std::string_view name, bool (*isRight)(const Json &), std::string_view kind);

  std::shared_ptr<Document> document;
  const Json *members;
  /// What goes before a member's name in a message.
  std::string path;
  std::vector<const Json *> taken;
};

} // namespace ingot::server
