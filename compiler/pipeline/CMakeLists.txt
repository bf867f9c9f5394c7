ingot_mlir_library(ingot_pipeline
  Diagnostics.cpp Dialects.cpp Pipelines.cpp Registration.cpp TargetBuild.cpp
  LINK ingot_artifact ingot_emit ingot_lowering ingot_raise
       ingot_packing ingot_toolchain ingot_transforms Threads::Threads)
