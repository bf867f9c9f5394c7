ingot_mlir_library(ingot_graph Evaluator.cpp ScalarMath.cpp
  LINK ingot_graph_dialect ingot_weights)
