ingot_library(ingot_scheduler ContentKey.cpp PrefixSharing.cpp Scheduler.cpp Snapshots.cpp
              PromptCutter.cpp LINK ingot_kv_cache ingot_support)
