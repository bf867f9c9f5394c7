add_custom_command(
  OUTPUT Artifact_generated.h Vocabulary_generated.h
  COMMAND ${INGOT_FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api --reflect-types
          ${CMAKE_CURRENT_SOURCE_DIR}/Artifact.fbs ${CMAKE_CURRENT_SOURCE_DIR}/Vocabulary.fbs
  DEPENDS Artifact.fbs Vocabulary.fbs)
add_custom_target(ingot_schema_headers DEPENDS Artifact_generated.h Vocabulary_generated.h)

add_library(ingot_schema INTERFACE)
target_include_directories(ingot_schema SYSTEM INTERFACE ${PROJECT_BINARY_DIR})
add_dependencies(ingot_schema ingot_schema_headers)

ingot_library(ingot_artifact Expression.cpp HeaderBounds.cpp Lift.cpp Reader.cpp Validation.cpp
              Writer.cpp LINK ingot_schema ingot_support PkgConfig::xxhash)
ingot_cold_code(ingot_artifact)
