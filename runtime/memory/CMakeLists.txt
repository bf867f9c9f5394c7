ingot_library(ingot_memory DeviceMemory.cpp HostMemory.cpp MemoryPlan.cpp LINK ingot_decoder)
