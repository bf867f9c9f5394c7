// `ingot-compile`, which `ingot compile` hands over to.
#include "compiler/driver/CommandLine.h"
#include "compiler/pipeline/Dialects.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ingot::registerDialects(registry);
  return ingot::compileMain(argc, argv, registry);
}
