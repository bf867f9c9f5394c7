// The command line of `ingot compile`.
#pragma once

namespace mlir {
class DialectRegistry;
}

namespace ingot {

/// Returns the exit status. An .mlir model may use any dialect of `registry`.
int compileMain(int argc, char **argv, const mlir::DialectRegistry &registry);

} // namespace ingot
