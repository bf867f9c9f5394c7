# What the lowerings in the folders below build with.
ingot_mlir_library(ingot_builders AttentionHooks.cpp KernelBuilder.cpp ProgramBuilder.cpp
  LINK ingot_configure)

ingot_add_subdirectories()

ingot_mlir_library(ingot_lowering AddSampler.cpp PlanMemory.cpp SelectKernels.cpp
  LINK ingot_graph_lowering ingot_llm_lowering)
ingot_tablegen(ingot_lowering Passes.td Passes.h.inc "-gen-pass-decls -name Lowering")
