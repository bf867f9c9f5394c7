ingot_library(ingot_rank ImageEncoder.cpp RankEngine.cpp RoundRunner.cpp StepInputs.cpp
              LINK ingot_feed ingot_memory ingot_replay)
