// `toy-compile`: `ingot compile` with one more dialect.
#include "compiler/driver/CommandLine.h"
#include "compiler/pipeline/Dialects.h"
#include "tests/toy_op/ToyDialect.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ingot::registerDialects(registry);
  registry.insert<ingot::toy::ToyDialect>();
  return ingot::compileMain(argc, argv, registry);
}
