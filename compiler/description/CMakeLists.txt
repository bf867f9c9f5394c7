ingot_library(ingot_description
  Extensions.cpp FolderHyperparameters.cpp FolderRope.cpp FolderTensors.cpp GgufHyperparameters.cpp
  JoinedTensors.cpp KeyReader.cpp ModelDescription.cpp Rope.cpp TensorViews.cpp
  LINK ingot_gguf ingot_safetensors)
ingot_cold_code(ingot_description)
