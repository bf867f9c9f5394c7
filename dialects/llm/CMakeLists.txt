ingot_mlir_library(ingot_llm_dialect DeltaNetOps.cpp DraftOps.cpp ExpertOps.cpp GatherOps.cpp
  LlmAttributes.cpp LlmDialect.cpp LlmInterfaces.cpp LlmOps.cpp LlmTypes.cpp Mask.cpp SplitOps.cpp
  WeightViews.cpp)
ingot_dialect(ingot_llm_dialect Llm)
ingot_interfaces(ingot_llm_dialect LlmInterfaces)
target_link_libraries(ingot_llm_dialect PUBLIC ingot_weights)
