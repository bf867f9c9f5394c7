ingot_mlir_library(ingot_models Gemma3.cpp LayerBuilder.cpp Llama.cpp ModelBuilder.cpp Models.cpp
  LINK ingot_description ingot_llm_dialect)
