// Makes the probe that `ingot verify` runs, with the reference interpreter's results.
#pragma once

#include "artifact/Writer.h"
#include "compiler/pipeline/Options.h"

#include <mlir/IR/BuiltinOps.h>

namespace ingot {

Result<schema::SelfTestT> writeSelfTest(mlir::ModuleOp module, const schema::DecoderT &decoder,
                                        const CompileOptions &options, artifact::Writer &writer);

} // namespace ingot
