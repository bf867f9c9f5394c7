# How ingot declares its libraries, programs and unit tests.

# The sources that a target has in one folder are compiled as one file, which parses and instantiates
# their headers once. Their private names must therefore differ.
function(ingot_join_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(home ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${home})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The common precompiled header fits any library that has no flags of its own.
function(ingot_use_common_headers target)
  get_target_property(type ${target} TYPE)
  get_target_property(options ${target} COMPILE_OPTIONS)
  get_directory_property(common COMPILE_OPTIONS)
  list(REMOVE_ITEM options ${common} -Werror)
  if(NOT options AND NOT type STREQUAL EXECUTABLE)
    ingot_use_precompiled(${target} ingot_common_headers)
  endif()
endfunction()

function(ingot_configure_source target)
  # These wait until the target has all its sources and flags.
  foreach(step ingot_join_sources ingot_use_common_headers)
    cmake_language(EVAL CODE
      "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]] CALL ${step} ${target})")
  endforeach()
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
  if(INGOT_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
             OUTPUT_VARIABLE folder)
  if(INGOT_SANITIZE AND folder MATCHES "${INGOT_SANITIZED_FOLDERS}")
    target_compile_options(${target} PRIVATE
      -fsanitize=${INGOT_SANITIZE} -fno-sanitize-recover=all ${INGOT_SANITIZED_OPTIMIZATION}
      -gline-tables-only)
  endif()
endfunction()

# ingot_library(NAME SOURCES... [LINK TARGETS...])
function(ingot_library name)
  cmake_parse_arguments(arg "" "" LINK ${ARGN})
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
  ingot_configure_source(${name})
endfunction()

# ingot_program(NAME SOURCES... [LINK TARGETS...])
function(ingot_program name)
  cmake_parse_arguments(arg "" "" LINK ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  ingot_configure_source(${name})
endfunction()

# ingot_unit_test(NAME SOURCES... [LINK TARGETS...]): one GoogleTest program, run by ctest.
function(ingot_unit_test name)
  cmake_parse_arguments(arg "" "" LINK ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  # Assertion macros take far longer to optimize than to run.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Adds each named folder that has a CMakeLists.txt; with no names, every such folder below this one.
function(ingot_add_subdirectories)
  set(folders ${ARGN})
  if(NOT folders)
    set(folders *)
  endif()
  list(TRANSFORM folders APPEND /CMakeLists.txt)
  file(GLOB lists CONFIGURE_DEPENDS ${folders})
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
