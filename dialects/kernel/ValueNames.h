// Names values for what a kernel does with them, in printed IR and in emitted source.
//
// No name comes from a model's files. Layers of one shape share a kernel, and models of one shape
// its code, so a tensor's name would be wrong for all but one of them.
#pragma once

#include "dialects/kernel/Emitter.h"

namespace ingot::kernel {

/// The names that its op declares for a region.
const Hook &hookOf(mlir::Region &region);

/// Of a kernel's parameters. Several may have the same name.
void nameParameters(mlir::Region &kernel, mlir::OpAsmSetValueNameFn setName);
void nameResults(mlir::Operation *op, mlir::OpAsmSetValueNameFn setName);
void nameHookArguments(mlir::Region &region, mlir::OpAsmSetValueNameFn setName);

} // namespace ingot::kernel
