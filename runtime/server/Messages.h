// Reads the messages of a chat request.
#pragma once

#include "runtime/server/Fields.h"
#include "runtime/server/TextModel.h"

#include <nlohmann/json.hpp>

namespace ingot::server {

enum class Role : uint8_t { System, User, Assistant, Tool };

struct EarlierCall {
  std::string id;
  std::string name;
  /// An object, or the text that the client sent if that is no JSON.
  Json arguments;
};

struct Message {
  Role role = Role::User;
  /// The texts before, between and after its images. So a message without images has one.
  std::vector<std::string> texts = {""};
  std::string reasoning;
  std::vector<EarlierCall> calls;
  std::optional<std::string> name;
  /// The call that a tool's message answers.
  std::optional<std::string> callId;

  bool hasContent() const { return texts.size() > 1 || !texts.front().empty(); }
};

struct Conversation {
  std::vector<Message> messages;
  /// In the order of the messages. Not yet decoded.
  std::vector<Fields> images;
};

/// The copies that reading makes are added to `loan`.
Conversation readMessages(Fields &request, const TextModel &model, Charge &loan);

} // namespace ingot::server
