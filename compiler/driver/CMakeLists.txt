ingot_mlir_library(ingot_compiler Compile.cpp Depfile.cpp ModelCache.cpp
  LINK ingot_import ingot_output ingot_pipeline)
