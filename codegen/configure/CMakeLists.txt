ingot_mlir_library(ingot_configure
  AttentionShapes.cpp Choice.cpp Chooser.cpp Configs.cpp Configure.cpp DecoderProblems.cpp
  ExpertProblems.cpp GraphProblems.cpp LinearFusion.cpp LinearShapes.cpp Problem.cpp
  RoundingPlan.cpp RouterShapes.cpp ScanShapes.cpp Strips.cpp TuningFile.cpp Variants.cpp
  LINK ingot_graph_dialect ingot_json ingot_kernel_dialect ingot_packing ingot_targets)
ingot_tablegen(ingot_configure Passes.td Passes.h.inc "-gen-pass-decls -name Configuration")
