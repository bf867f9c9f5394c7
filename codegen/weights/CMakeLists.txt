ingot_library(ingot_packing Packing.cpp Scaling.cpp LINK ingot_weights)
