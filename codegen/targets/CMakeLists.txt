ingot_library(ingot_targets Target.cpp LINK ingot_support)
