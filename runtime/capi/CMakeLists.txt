# Objects, so that the library's users inherit none of the source tree's include folders.
add_library(ingot_capi OBJECT Boundary.cpp Graph.cpp Model.cpp Requests.cpp Text.cpp)
ingot_configure_source(ingot_capi)
target_link_libraries(ingot_capi PUBLIC ingot_graph_runner ingot_server ingot_batching)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
add_library(libingot SHARED)
target_link_libraries(libingot PRIVATE ingot_capi ingot_static_cxx)
target_include_directories(libingot INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_options(libingot PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(libingot PROPERTIES
  OUTPUT_NAME ingot EXPORT_NAME ingot SOVERSION 1 LINK_DEPENDS ${exports})
