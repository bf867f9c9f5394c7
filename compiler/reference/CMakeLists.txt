# The arithmetic is apart from the MLIR code so that it is fully optimized.
ingot_library(ingot_reference_math
  Attention.cpp CacheRounding.cpp DeltaNet.cpp Experts.cpp KernelNoise.cpp RowMath.cpp
  LINK ingot_weights ingot_llvm)
target_compile_options(ingot_reference_math PRIVATE -ffp-contract=off)

ingot_mlir_library(ingot_reference Elementwise.cpp Evaluation.cpp EvaluationModels.cpp Interpreter.cpp
  LINK ingot_reference_math ingot_llm_dialect)
ingot_interfaces(ingot_reference Evaluation)

ingot_mlir_library(ingot_reference_command Command.cpp LINK ingot_import ingot_reference)
ingot_program(ingot-reference Main.cpp LINK ingot_reference_command CLI11::CLI11)
# CLI11 takes far longer to optimize than to run.
set_source_files_properties(Main.cpp PROPERTIES COMPILE_OPTIONS -O0)
