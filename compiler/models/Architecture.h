// What each architecture's file provides.
#pragma once

#include "compiler/description/FolderHyperparameters.h"
#include "compiler/models/DraftBuilder.h"
#include "compiler/models/LayerBuilder.h"

namespace ingot {

struct Architecture {
  Conventions conventions;
  /// Returns the logits. Null if the architecture only drafts.
  mlir::Value (*build)(ModelBuilder &b);
  /// Builds the drafter of such an architecture, or else that of a draft layer.
  void (*buildDrafter)(DraftBuilder &b) = nullptr;
};

Architecture commandR();
Architecture dflash();
Architecture gemma2();
Architecture gemma3();
Architecture gemma4();
Architecture gemma4Assistant();
Architecture gpt2();
Architecture llama();
Architecture qwen2();
Architecture qwen3();
Architecture qwen35();
Architecture qwen35Moe();
Architecture qwen3Moe();

/// What later generations of Qwen take from earlier ones.
Metadata::Entries qwenFolderDefaults();
/// Appends a layer's keys and values, and returns its cache.
mlir::Value qwen3Cache(LayerBuilder &b, mlir::Value normed);
mlir::Value qwen3Attention(LayerBuilder &b, mlir::Value normed);
mlir::Value qwen3Layer(LayerBuilder &b, mlir::Value x);

} // namespace ingot
