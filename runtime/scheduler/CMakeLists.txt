ingot_library(ingot_scheduler ContentKey.cpp PrefixSharing.cpp Scheduler.cpp Snapshots.cpp
              StepPlanner.cpp LINK ingot_kv_cache ingot_support)
