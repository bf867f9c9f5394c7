add_custom_command(
  OUTPUT RunningSum.inc
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} -DFILES=RunningSum.hip
          -DOUTPUT=RunningSum.inc -P ${PROJECT_SOURCE_DIR}/cmake/EmbedText.cmake
  DEPENDS RunningSum.hip ${PROJECT_SOURCE_DIR}/cmake/EmbedText.cmake
  VERBATIM)
# `main` is in the library too, where it has MLIR's headers precompiled.
ingot_mlir_library(toy_dialect ToyDialect.cpp ToyMain.cpp ToyModels.cpp RunningSum.inc
  LINK ingot_compile_command)
ingot_tablegen(toy_dialect ToyOps.td
  ToyDialect.h.inc "-gen-dialect-decls -dialect=toy"
  ToyDialect.cpp.inc "-gen-dialect-defs -dialect=toy"
  ToyOps.h.inc -gen-op-decls
  ToyOps.cpp.inc -gen-op-defs)
file(GLOB included CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/dialects/*/*.td)
foreach(output ToyOps.h.inc ToyOps.cpp.inc)
  add_custom_command(OUTPUT ${output} DEPENDS ${included} APPEND)
endforeach()

add_executable(toy-compile $<TARGET_OBJECTS:toy_dialect>)
target_link_libraries(toy-compile PRIVATE ingot_compile_command)
set_target_properties(toy-compile PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
