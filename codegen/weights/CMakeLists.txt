ingot_library(ingot_packing Packing.cpp LINK ingot_weights)
