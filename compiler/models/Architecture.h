// What each architecture's file provides.
#pragma once

#include "compiler/description/FolderHyperparameters.h"
#include "compiler/models/LayerBuilder.h"

namespace ingot {

struct Architecture {
  Conventions conventions;
  /// Returns the logits.
  mlir::Value (*build)(ModelBuilder &b);
};

Architecture commandR();
Architecture gemma2();
Architecture gemma3();
Architecture gemma4();
Architecture gpt2();
Architecture llama();
Architecture qwen2();
Architecture qwen3();
Architecture qwen35();
Architecture qwen35Moe();
Architecture qwen3Moe();

/// What later generations of Qwen take from earlier ones.
Metadata::Entries qwenFolderDefaults();
mlir::Value qwen3Attention(LayerBuilder &b, mlir::Value normed);

} // namespace ingot
