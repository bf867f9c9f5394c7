ingot_library(ingot_description
  FolderHyperparameters.cpp FolderTensors.cpp GgufHyperparameters.cpp KeyReader.cpp
  ModelDescription.cpp Quantize.cpp
  LINK ingot_gguf ingot_safetensors)
