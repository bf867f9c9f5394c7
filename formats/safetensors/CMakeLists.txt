ingot_library(ingot_safetensors
  Config.cpp PackedLayers.cpp PackedMatrix.cpp QuantizationSettings.cpp Safetensors.cpp
  LINK ingot_gguf ingot_json)
ingot_cold_code(ingot_safetensors)
