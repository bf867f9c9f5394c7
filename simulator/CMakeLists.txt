ingot_library(ingot_simulator Memory.cpp Processor.cpp
              LINK fmt::fmt tl::expected Threads::Threads)
target_link_libraries(ingot_simulator PRIVATE ingot_llvm)

ingot_add_subdirectories()
