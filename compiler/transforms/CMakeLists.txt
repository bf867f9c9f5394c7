ingot_mlir_library(ingot_transforms
  CheckDecoder.cpp CheckDrafter.cpp FiniteBias.cpp Fuse.cpp PlanPages.cpp PlanState.cpp
  RotateCache.cpp
  Sharding.cpp ShardingModels.cpp SharePlan.cpp Shares.cpp SplitLayers.cpp SplitTensors.cpp
  ChooseActivations.cpp DropCheckpoints.cpp FoldGathers.cpp LiftSmallHeads.cpp MeasureVocabulary.cpp
  Quantize.cpp SetCache.cpp
  LINK ingot_data ingot_llm_dialect ingot_packing)
ingot_tablegen(ingot_transforms Passes.td Passes.h.inc "-gen-pass-decls -name Transform")
ingot_interfaces(ingot_transforms Sharding)
