ingot_library(ingot_bench Benchmark.cpp Counts.cpp LINK ingot_engine)
