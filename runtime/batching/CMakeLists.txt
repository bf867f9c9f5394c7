ingot_library(ingot_batching Batcher.cpp Drafting.cpp Job.cpp ServiceLimits.cpp Service.cpp
              LINK ingot_engine ingot_speculation Threads::Threads)
