ingot_library(ingot_team LinkCheck.cpp Placement.cpp RankThreads.cpp Team.cpp LINK ingot_rank)
