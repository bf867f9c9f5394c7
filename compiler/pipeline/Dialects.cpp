#include "compiler/pipeline/Dialects.h"

#include "dialects/graph/GraphDialect.h"
#include "dialects/kernel/KernelDialect.h"

namespace ingot {

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<llm::LlmDialect, graph::GraphDialect, kernel::KernelDialect,
                  mlir::arith::ArithDialect, mlir::func::FuncDialect, mlir::math::MathDialect>();
}

} // namespace ingot
