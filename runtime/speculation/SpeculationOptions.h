// What a user may choose of speculation.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace ingot {

enum class SpeculationType : uint8_t { Auto, None, SmallModel, DraftLayers, Block, Lookup };

/// As llama.cpp names them.
inline std::map<std::string, SpeculationType> speculationTypes() {
  using enum SpeculationType;
  return {{"auto", Auto},
          {"none", None},
          {"draft-simple", SmallModel},
          {"draft-mtp", DraftLayers},
          {"draft-dflash", Block},
          {"ngram-simple", Lookup}};
}

struct SpeculationOptions {
  /// --spec-type. `Auto` is the artifact's drafter, if it has one.
  SpeculationType type = SpeculationType::Auto;
  /// --spec-draft-n-max. It is lowered to what the artifact allows.
  std::optional<int64_t> mostTokens;
};

} // namespace ingot
