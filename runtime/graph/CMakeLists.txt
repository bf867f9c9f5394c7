ingot_library(ingot_graph_runner GraphInputs.cpp GraphRunner.cpp NpyTensor.cpp LINK ingot_exec)
