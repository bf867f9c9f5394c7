ingot_library(ingot_exec Call.cpp EntryPoint.cpp Executor.cpp LoadedKernels.cpp Weights.cpp
              LINK ingot_artifact ingot_driver)
