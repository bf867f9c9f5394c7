ingot_library(ingot_batching Batcher.cpp Job.cpp ServiceLimits.cpp Service.cpp
              LINK ingot_engine Threads::Threads)
