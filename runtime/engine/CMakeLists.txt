ingot_library(ingot_engine Engine.cpp LINK ingot_team)
