ingot_library(ingot_gguf GgufFile.cpp GgufPart.cpp Metadata.cpp LINK ingot_weights)
ingot_cold_code(ingot_gguf)
