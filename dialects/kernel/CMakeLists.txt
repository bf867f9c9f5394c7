ingot_mlir_library(ingot_kernel_dialect AttentionOps.cpp Configs.cpp DeltaNetOps.cpp Emission.cpp
  Emitter.cpp ExpertOps.cpp GatherOps.cpp KernelDialect.cpp KernelOps.cpp ProgramEffects.cpp
  ProgramOps.cpp SamplingOps.cpp ValueNames.cpp
  LINK ingot_llm_dialect ingot_size_dialect)
ingot_dialect(ingot_kernel_dialect Kernel)
ingot_tablegen(ingot_kernel_dialect DeviceOp.td
  DeviceOpInterface.h.inc -gen-op-interface-decls
  DeviceOpInterface.cpp.inc -gen-op-interface-defs
  DeviceTypeInterface.h.inc -gen-type-interface-decls
  DeviceTypeInterface.cpp.inc -gen-type-interface-defs)
