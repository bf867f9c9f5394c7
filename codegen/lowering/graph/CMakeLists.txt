ingot_mlir_library(ingot_dense_lowering
  AttentionKernel.cpp DenseKernels.cpp Elements.cpp Guards.cpp LowerGraph.cpp Program.cpp
  Schedule.cpp
  LINK ingot_graph_dialect ingot_lowering)
