ingot_library(ingot_vocabulary
  Building.cpp
  FromFolder.cpp
  FromGguf.cpp
  GenerationSettings.cpp
  Patterns.cpp
  SentenceModules.cpp
  TokenizerJson.cpp
  TokenizerOverrides.cpp
  WordPiece.cpp
  LINK ingot_gguf ingot_json ingot_safetensors ingot_text)
ingot_cold_code(ingot_vocabulary)
