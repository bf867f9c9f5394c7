// Builds the body of a chat completion, which is what other APIs' requests are translated to.
#pragma once

#include "runtime/server/Fields.h"
#include "runtime/server/TextModel.h"
#include "runtime/server/wire/Origins.h"

#include <nlohmann/json.hpp>

namespace ingot::server {

/// Each `origin` is the part of the client's request that a later error should name.
class ChatBody {
public:
  /// Borrows the memory that translating `request` takes.
  static ApiResult<ChatBody> create(const Fields &request, const TextModel &model);

  void set(const std::string &name, Json value, std::string origin);
  void addTool(Json function, const Fields &origin);

  void startMessage(std::string_view role, std::string origin);
  /// `startMessage`, unless the last message has that role.
  void joinMessage(std::string_view role, std::string origin);
  void startToolResult(std::string callId, std::string origin);

  // These add to the last message.
  void addText(std::string text);
  void addImage(std::string url, Fields &origin);
  /// For a part that no model can be shown, such as a PDF. `kind` names it in the error.
  void addUnreadable(std::string_view kind, Fields &origin);
  void addReasoning(std::string_view text);
  void addCall(std::string id, std::string name, Json arguments);

  /// The members of `request` that nobody has read go along as they are, so the parameters of a
  /// chat completion work in every API, by the same rules. Sets `origins` if it succeeds, and
  /// adds them to `charge`.
  ApiResult<Fields> finish(Fields &request, Origins &origins, Charge &charge) &&;

private:
  ChatBody(Charge loan, const TextModel &model) : loan(std::move(loan)), model(model) {}
  bool isIn(std::string_view role) const;
  /// Agents also put what a tool has read into the user's message that follows its result.
  bool isFromTool() const;
  /// What to call an image that a chat would be refused for.
  std::optional<std::string> faultOfImage(std::string_view url) const;

  Charge loan;
  const TextModel &model;
  Json members = Json::object();
  Json messages = Json::array();
  Json tools = Json::array();
  size_t images = 0;
  Origins sources;
};

/// For what clients send unasked and can do without: it is named as ignored, unless the server is
/// strict and refuses it.
void leaveOut(Fields &fields, std::string_view name);

} // namespace ingot::server
