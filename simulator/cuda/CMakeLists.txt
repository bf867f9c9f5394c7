target_sources(ingot_sim PRIVATE DeviceCalls.cpp Entry.cpp KernelCalls.cpp WorkCalls.cpp)
target_link_libraries(ingot_sim PRIVATE ingot_ptx)
