ingot_library(ingot_engine Engine.cpp SequenceRunner.cpp LINK ingot_team)
