ingot_mlir_library(ingot_pipeline
  Diagnostics.cpp FoldGathers.cpp GraphDescription.cpp LaunchProgram.cpp LiftSmallHeads.cpp
  SplitDecoder.cpp TargetBuild.cpp WeightTable.cpp
  LINK ingot_artifact ingot_dense_lowering ingot_emit ingot_graph ingot_lowering ingot_models
       ingot_packing ingot_toolchain ingot_transforms Threads::Threads)
