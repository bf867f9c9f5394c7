add_library(ingot_sim SHARED
  Capture.cpp
  CopyCalls.cpp
  DeviceCalls.cpp
  EventCalls.cpp
  Extras.cpp
  GraphCalls.cpp
  HostMemory.cpp
  LaunchCall.cpp
  Machine.cpp
  MemoryCalls.cpp
  ModuleCalls.cpp
  Refusal.cpp
  Replay.cpp
  Settings.cpp
  Stream.cpp
  StreamCalls.cpp)
ingot_cold_code(ingot_sim)
ingot_configure_source(ingot_sim)
target_link_libraries(ingot_sim PRIVATE ingot_simulator)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(ingot_sim PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(ingot_sim PROPERTIES LINK_DEPENDS ${exports})
