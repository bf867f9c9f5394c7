# Parsing headers is much of a file's compile time, so targets share precompiled ones. CMake's own
# would hold the checkout's path, and ccache would miss in any other checkout.

# ingot_precompile(NAME [OPTIONS FLAGS...] [FOLDERS INCLUDE_FOLDERS...] [HEADERS NAMES...]) holds the
# named headers, after those that most of ingot uses.
function(ingot_precompile name)
  cmake_parse_arguments(arg "" "" "OPTIONS;FOLDERS;HEADERS" ${ARGN})
  set(headers algorithm array charconv chrono cmath deque filesystem functional map memory mutex
              numeric optional random ranges set span sstream thread unordered_map variant vector
              fmt/format.h tl/expected.hpp ${arg_HEADERS})
  list(TRANSFORM headers PREPEND --include=)
  foreach(library fmt::fmt nlohmann_json::nlohmann_json tl::expected)
    get_target_property(folders ${library} INTERFACE_INCLUDE_DIRECTORIES)
    list(APPEND arg_FOLDERS ${folders})
  endforeach()
  list(REMOVE_ITEM arg_FOLDERS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM arg_FOLDERS PREPEND -isystem)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
  get_directory_property(options COMPILE_OPTIONS)
  list(FILTER options INCLUDE REGEX "^-O")
  set(file ${PROJECT_BINARY_DIR}/${name}.pch)
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++${CMAKE_CXX_STANDARD} -fPIC ${options}
            ${arg_OPTIONS} ${arg_FOLDERS} -Xclang -fno-pch-timestamp -fpch-instantiate-templates
            ${headers} -MD -MF ${file}.d -x c++-header /dev/null -o ${file}
    DEPFILE ${file}.d
    VERBATIM)
  add_custom_target(${name} DEPENDS ${file})
  set_target_properties(${name} PROPERTIES OPTIONS "${arg_OPTIONS};-include-pch;${file}")
endfunction()

# ingot_use_precompiled(LIBRARY NAME). The library must have no other flags that change its code.
function(ingot_use_precompiled target name)
  get_target_property(options ${name} OPTIONS)
  target_compile_options(${target} PRIVATE ${options})
  add_dependencies(${target} ${name})
endfunction()

block()
  set(headers flatbuffers/flatbuffers.h nlohmann/json.hpp)
  ingot_precompile(ingot_common_headers HEADERS ${headers})
  ingot_precompile(ingot_cold_headers OPTIONS -Oz HEADERS ${headers})
endblock()

# ingot_cold_code(LIBRARY): it has no hot loop, so it is optimized for size, which builds faster.
function(ingot_cold_code target)
  # Such code keeps its own copies of templates, which the linker could take for instrumented ones.
  if(NOT INGOT_SANITIZE)
    ingot_use_precompiled(${target} ingot_cold_headers)
  endif()
endfunction()
