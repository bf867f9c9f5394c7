cmake_minimum_required(VERSION 3.25)
include(cmake/Toolchain.cmake)
project(ingot VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/PrecompiledHeaders.cmake)
include(cmake/Targets.cmake)
include(cmake/Mlir.cmake)

add_subdirectory(support)
add_subdirectory(artifact)
ingot_add_subdirectories(text formats dialects compiler codegen runtime simulator)
include(cmake/Install.cmake)

if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
