ingot_mlir_library(ingot_graph_dialect Builder.cpp Constant.cpp GraphDialect.cpp GraphOps.cpp
  LINK ingot_llm_dialect ingot_size_dialect ingot_weights)
ingot_dialect(ingot_graph_dialect Graph)
