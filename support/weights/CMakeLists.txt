ingot_library(ingot_weights Blocks.cpp Overlaps.cpp Placeholder.cpp Tensor.cpp WeightType.cpp
  LINK ingot_support)
# A fused multiply-add would round differently from ggml's reference quantizers.
target_compile_options(ingot_weights PRIVATE -ffp-contract=off)
