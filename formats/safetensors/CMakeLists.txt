ingot_library(ingot_safetensors
  Config.cpp Json.cpp PackedLayers.cpp PackedMatrix.cpp QuantizationSettings.cpp Safetensors.cpp
  LINK ingot_gguf)
ingot_cold_code(ingot_safetensors)
target_link_libraries(ingot_safetensors PRIVATE nlohmann_json::nlohmann_json)
