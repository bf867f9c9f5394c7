// The dialects of every context in which ingot reads or compiles a model.
#pragma once

#include <mlir/IR/DialectRegistry.h>

namespace ingot {

void registerDialects(mlir::DialectRegistry &registry);

} // namespace ingot
