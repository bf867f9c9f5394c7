ingot_mlir_library(ingot_graph_lowering
  AttentionKernel.cpp Elements.cpp GraphProgram.cpp GroupKernels.cpp Guards.cpp LowerGraph.cpp
  Schedule.cpp
  LINK ingot_builders ingot_graph_dialect)
