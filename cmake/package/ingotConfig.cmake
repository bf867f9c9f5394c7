# What find_package(ingot) offers: the library ingot::ingot, and ingot_add_model().
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(ingot_FOUND FALSE)
  set(ingot_NOT_FOUND_MESSAGE "ingot needs CMake 3.20 or later")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.25)

include(${CMAKE_CURRENT_LIST_DIR}/ingotTargets.cmake)

# ingot_add_model(NAME MODEL FILE [TARGETS GPU...] [OUTPUT FILE] [TUNING FILE] [OPTIONS FLAG...])
#
# Adds the target NAME, which compiles a model into OUTPUT (NAME.ingot in the current build folder),
# and sets NAME_ARTIFACT to that path. It runs again when the compiler, a flag, or any file that the
# compiler read has changed. With no TARGETS it builds for this machine's GPU.
function(ingot_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;OUTPUT;TUNING" "TARGETS;OPTIONS")
  if(NOT arg_MODEL OR DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: ingot_add_model(NAME MODEL FILE [TARGETS GPU...] [OUTPUT FILE] "
                        "[TUNING FILE] [OPTIONS FLAG...])")
  endif()

  file(REAL_PATH ${CMAKE_CURRENT_FUNCTION_LIST_DIR} package)
  get_filename_component(programs ${package}/../../../bin ABSOLUTE)
  find_program(INGOT_COMPILER ingot-compile PATHS ${programs} NO_DEFAULT_PATH
               DOC "The compiler that ingot_add_model runs")
  if(NOT INGOT_COMPILER)
    message(FATAL_ERROR "ingot_add_model needs ${programs}/ingot-compile: install the package "
                        "ingot-compiler, or set INGOT_COMPILER")
  endif()

  if(NOT arg_MODEL MATCHES "^hf:")
    cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  endif()
  if(NOT arg_OUTPUT)
    set(arg_OUTPUT ${name}.ingot)
  endif()
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
  cmake_path(GET arg_OUTPUT PARENT_PATH folder)
  if(NOT arg_TARGETS)
    set(arg_TARGETS native)
  endif()
  list(JOIN arg_TARGETS , targets)
  set(depfile ${CMAKE_CURRENT_BINARY_DIR}/${name}.ingot.d)
  # A model that the build makes must come first. The depfile names a folder's files.
  set(inputs ${INGOT_COMPILER})
  if(NOT arg_MODEL MATCHES "^hf:" AND NOT IS_DIRECTORY ${arg_MODEL})
    list(APPEND inputs ${arg_MODEL})
  endif()
  if(arg_TUNING)
    cmake_path(ABSOLUTE_PATH arg_TUNING NORMALIZE)
    list(APPEND arg_OPTIONS --tuning ${arg_TUNING})
    list(APPEND inputs ${arg_TUNING})
  endif()

  add_custom_command(
    OUTPUT ${arg_OUTPUT}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${INGOT_COMPILER} ${arg_MODEL} --target ${targets} ${arg_OPTIONS}
            -o ${arg_OUTPUT} --depfile ${depfile}
    DEPENDS ${inputs}
    DEPFILE ${depfile}
    COMMENT "Compiling the model ${name} for ${targets}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${arg_OUTPUT})
  set(${name}_ARTIFACT ${arg_OUTPUT} PARENT_SCOPE)
endfunction()

cmake_policy(POP)
