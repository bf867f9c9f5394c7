ingot_mlir_library(ingot_import
  EncoderFiles.cpp Images.cpp Import.cpp PlainGraph.cpp RaiseOnnx.cpp TextLimits.cpp
  LINK ingot_models ingot_onnx ingot_pipeline ingot_raise ingot_vision ingot_vocabulary)
