// How the parts of a value are spelled, in JSON or in a model's notation for arguments.
#pragma once

#include "runtime/grammar/JsonSchema.h"
#include "runtime/grammar/Pattern.h"

namespace ingot::grammar {

/// Where a value stands.
enum class Level : uint8_t {
  /// It is the object of a call's arguments.
  Arguments,
  /// It is an argument with a frame of its own.
  Framed,
  Other,
};

/// Spells one value, but not those inside it. Each method takes the state that comes next.
struct Speller {
  Grammar &grammar;
  const Notation &notation;
  /// The rule for white space.
  State space;
  Level level;

  /// For the values inside this one.
  Speller inner() const;
  bool hasRawStrings() const { return level == Level::Framed || !notation.quote.empty(); }

  /// `bracket` is JSON's.
  State open(std::string_view bracket, State next) const;
  State close(std::string_view bracket, State next) const;
  State comma(State next) const;

  /// `inside` is a rule.
  State string(State inside, State next) const;
  /// With all that is inside it.
  State value(const nlohmann::ordered_json &value, State next) const;

  /// Rules for a member. `value` and `key` are rules.
  State member(std::string_view name, State value) const;
  State memberOfAnyName(State key, State value) const;
  /// What such a key must match besides its schema. Null if it is a JSON string.
  const Pattern *patternOfKeys() const;

private:
  bool framesMembers() const { return level == Level::Arguments && notation.beforeKey != deadEnd; }
  State beforeKey(State next) const;
  State afterKey(State value) const;
};

} // namespace ingot::grammar
