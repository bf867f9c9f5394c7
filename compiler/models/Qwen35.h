// The settings that only Qwen3.5 has. Qwen35Files.cpp reads them, and Qwen35.cpp builds from them.
#pragma once

#include "compiler/description/Conventions.h"
#include "compiler/models/Experts.h"

namespace ingot {

struct Qwen35Settings {
  /// The sizes of the gated delta nets.
  int64_t keyHeads;
  int64_t valueHeads;
  int64_t headSize;
  int64_t taps;
  /// Neighbouring value heads share a key head, as in a folder. In a GGUF they take turns.
  bool grouped;
  /// Layers after the model's own, which only propose tokens for speculation.
  int64_t draftLayers;
  /// Empty in the dense models.
  std::optional<ExpertSettings> experts;

  int64_t inputHeads() const { return 2 * keyHeads + valueHeads; }
};

Conventions qwen35Conventions();
Conventions qwen35MoeConventions();

} // namespace ingot
