// The settings that only Gemma 4 has. Gemma4Files.cpp reads them, and Gemma4.cpp builds from them.
#pragma once

#include "compiler/description/Conventions.h"
#include "compiler/models/Experts.h"

namespace ingot {

struct Gemma4Settings {
  /// Layers from this one on compute no keys or values, and read an earlier layer's.
  int64_t firstSharingLayer;
  /// The width of the embedding that each layer gets for itself, or 0.
  int64_t layerInputLength;
  /// Whether the tokens of an image see each other in windowed layers.
  bool hasSpans;
  /// For the layers that have a router.
  std::optional<ExpertSettings> experts;
  /// If an assistant's file states it: the width of the model that it drafts for.
  std::optional<int64_t> assistedLength;
};

Conventions gemma4Conventions();
Conventions gemma4AssistantConventions();

/// What layers take from earlier ones, besides the residual stream.
struct Gemma4Carried {
  mlir::Value globalCache;
  mlir::Value windowedCache;
  /// A head for each layer. Null in the large models.
  mlir::Value layerInputs;
};

mlir::Value gemma4Layer(LayerBuilder &b, mlir::Value x, Gemma4Carried &carried);

} // namespace ingot
