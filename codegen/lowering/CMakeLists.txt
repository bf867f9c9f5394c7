ingot_mlir_library(ingot_lowering
  AddSampler.cpp AttentionTuning.cpp
  AttentionHooks.cpp AttentionKernels.cpp DeltaNetKernels.cpp ExpertKernels.cpp
  KernelBuilder.cpp LinearKernels.cpp PlanMemory.cpp
  ProgramBuilder.cpp RowKernels.cpp SelectKernels.cpp TileBuilder.cpp Tuning.cpp
  EarlyRounding.cpp LinearTuning.cpp TransferSteps.cpp
  LINK ingot_packing ingot_kernel_dialect ingot_targets)
ingot_tablegen(ingot_lowering Passes.td Passes.h.inc "-gen-pass-decls -name Lowering")

ingot_add_subdirectories()
