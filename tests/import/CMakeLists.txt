ingot_program(dump-weights DumpWeights.cpp LINK ingot_description)
set_target_properties(dump-weights PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
