// How each family of models writes its reasoning and its tool calls.
#pragma once

#include "text/ChatTemplate.h"

#include <array>
#include <optional>

namespace ingot::syntax {

struct Markers {
  std::string_view open;
  std::string_view close;
};

/// The parser and the grammar both follow this description. Calls are written as
///
///     list.open CALL separator CALL ... list.close
///     CALL      = call.open BODY call.close
///     BODY      = a JSON object of `members`, if those are given, or else
///                 name.open NAME name.close [idMark ID] arguments.open ARGUMENTS arguments.close
///     ARGUMENTS = key.open KEY key.close value.open VALUE value.close ..., if `key` is given, or
///                 else an object
///
/// White space in a marker stands for any amount of it, or for none.
struct CallSyntax {
  std::string_view family;
  /// A template is of the first family all of whose signs are in its source.
  std::array<std::string_view, 2> signs;

  Markers list;
  std::string_view separator;
  Markers call;

  /// The keys of a call that is a JSON object. The id is optional, and comes last.
  struct Members {
    std::string_view name;
    std::string_view arguments;
    std::string_view id;
  } members;

  Markers name;
  std::string_view idMark;
  Markers arguments;

  /// Between `value`'s markers a string stands as it is, and anything else as JSON or Python has
  /// it.
  Markers key;
  Markers value;
  /// Stands on both sides of such a value, and is no part of it.
  std::string_view padding;
  /// If given, the object of arguments has bare keys, and its strings stand between two of these,
  /// with no escapes.
  std::string_view quote;

  /// The model's templates hold only one call in a message.
  bool isTaughtOneCall = false;
  /// `name.open` occurs in no ordinary text, so it starts a call even without `call.open`.
  bool opensWithName = false;
  /// The template takes back only ids of this many letters and digits. 0 for any id.
  size_t idLength = 0;
  /// A related family, whose calls the model writes at times.
  std::string_view slipsInto;

  bool isJsonObject() const { return !members.name.empty(); }
  bool hasElements() const { return !key.open.empty(); }
  /// The first word of the first call. Empty if calls have no mark, and so can only start a reply.
  std::string_view trigger() const;
  /// Whether a marker holds this text.
  bool uses(std::string_view text) const;
};

/// Null if the template shows the model no tools, or has calls of no known family.
const CallSyntax *callSyntaxOf(const ChatTemplate &chat);
/// Null if there is none.
const CallSyntax *callSyntaxNamed(std::string_view family);
/// For messages.
std::string listCallFamilies();

/// What models use unless their template says otherwise.
inline constexpr Markers thinkMarkers = {"<think>", "</think>"};
/// Empty if the template knows no reasoning.
std::optional<Markers> reasoningMarkersOf(const ChatTemplate &chat);

inline constexpr std::string_view spaceBytes = " \t\r\n";

} // namespace ingot::syntax
