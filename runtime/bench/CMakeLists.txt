ingot_library(ingot_bench Benchmark.cpp Counts.cpp RandomRoutes.cpp
              SampledRounds.cpp LINK ingot_engine ingot_speculation)
