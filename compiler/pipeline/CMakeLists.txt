ingot_mlir_library(ingot_pipeline
  Diagnostics.cpp FoldGathers.cpp LiftSmallHeads.cpp
  SplitDecoder.cpp TargetBuild.cpp
  LINK ingot_artifact ingot_emit ingot_graph ingot_lowering ingot_models
       ingot_packing ingot_toolchain ingot_transforms Threads::Threads)
