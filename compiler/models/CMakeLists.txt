ingot_mlir_library(ingot_models
  DraftBuilder.cpp LayerBuilder.cpp ModelBuilder.cpp Models.cpp
  CommandR.cpp Gemma.cpp Gemma2.cpp Gemma3.cpp Gemma4.cpp Gemma4Files.cpp Gpt2.cpp Llama.cpp
  DFlash.cpp Gemma4Assistant.cpp Qwen2.cpp Qwen3.cpp
  Experts.cpp Qwen35.cpp Qwen35Files.cpp Qwen3Moe.cpp
  LINK ingot_description ingot_llm_dialect)
