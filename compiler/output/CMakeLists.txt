ingot_mlir_library(ingot_output DecoderDescription.cpp SelfTest.cpp WriteArtifact.cpp
  LINK ingot_artifact ingot_import ingot_pipeline ingot_reference)
