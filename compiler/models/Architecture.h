// What each architecture's file provides.
#pragma once

#include "compiler/models/LayerBuilder.h"

namespace ingot {

struct Architecture {
  Conventions conventions;
  /// Returns the logits.
  mlir::Value (*build)(ModelBuilder &b);
};

Architecture gemma3();
Architecture llama();

} // namespace ingot
