# Language level, warnings and output folders.
option(INGOT_BUILD_TESTS "Build the tests" ON)
option(INGOT_WERROR "Treat warnings in the source as errors" ON)
option(CMAKE_UNITY_BUILD "Compile the sources of a folder as one file" ON)
set(INGOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
# The linker keeps the first copy of a template, so `cli`, which comes first, must be among these.
set(INGOT_SANITIZED_FOLDERS "cli|grammar|json|kv_cache|sampling|scheduler|server|batching|syntax"
    CACHE STRING "A pattern for the folders that the sanitizers instrument; . is all")
set(INGOT_SANITIZED_OPTIMIZATION -O0 CACHE STRING "How the instrumented folders are optimized")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

# With no build type the code is optimized and keeps its assertions.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
add_link_options(-fuse-ld=lld)

if(INGOT_SANITIZE)
  add_link_options(-fsanitize=${INGOT_SANITIZE})
endif()

# A unity file includes its sources by full paths, which would reach assertions and defeat ccache.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
