// The whole compiler: from a model's files to an artifact, or to one stage as text.
#pragma once

#include "compiler/pipeline/Options.h"

namespace mlir {
class DialectRegistry;
}

namespace ingot {

Status compile(const CompileOptions &options, const mlir::DialectRegistry &registry);

/// Returns an artifact in the user's cache, in place of `options.output`. It is compiled anew
/// unless the inputs, the compiler and `request` are those of the last time, and no IR is to be
/// printed. `request` is any text that differs when the model or the options do.
Result<std::filesystem::path> compileIntoCache(CompileOptions options, std::string_view request,
                                               const mlir::DialectRegistry &registry);

} // namespace ingot
