ingot_library(ingot_gguf GgufFile.cpp GgufPart.cpp Metadata.cpp LINK ingot_weights)
