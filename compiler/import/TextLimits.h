// Refuses .mlir text on which MLIR's recursive parser, walkers or printer would not end well.
#pragma once

#include "support/Result.h"

#include <llvm/ADT/StringRef.h>

namespace ingot {

/// Checks how deep `text` nests and how large it is, with its aliases written out.
Status checkTextLimits(llvm::StringRef name, llvm::StringRef text);

} // namespace ingot
