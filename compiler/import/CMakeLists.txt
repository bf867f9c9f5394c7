ingot_mlir_library(ingot_import
  Drafters.cpp EncoderFiles.cpp Images.cpp Import.cpp OnnxModel.cpp TextLimits.cpp
  LINK ingot_data ingot_models ingot_onnx ingot_pipeline ingot_vision ingot_vocabulary)
