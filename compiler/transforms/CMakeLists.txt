ingot_mlir_library(ingot_transforms
  CheckDecoder.cpp FiniteBias.cpp Fuse.cpp PlanPages.cpp PlanState.cpp RotateCache.cpp
  Sharding.cpp ShardingModels.cpp SharePlan.cpp Shares.cpp SplitLayers.cpp SplitTensors.cpp
  LINK ingot_llm_dialect)
ingot_tablegen(ingot_transforms Passes.td Passes.h.inc "-gen-pass-decls -name Transform")
ingot_interfaces(ingot_transforms Sharding)
