ingot_program(ingot-steps Steps.cpp LINK ingot_engine nlohmann_json::nlohmann_json)
set_target_properties(ingot-steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
# The JSON library takes far longer to optimize than to run.
target_compile_options(ingot-steps PRIVATE -O0)

ingot_program(ingot-requests Requests.cpp LINK ingot_batching nlohmann_json::nlohmann_json)
target_compile_options(ingot-requests PRIVATE -O0)
ingot_program(ingot-host-time HostTime.cpp LINK ingot_batching)
set_target_properties(ingot-requests ingot-host-time
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

ingot_program(dump-weights DumpWeights.cpp LINK ingot_description)
set_target_properties(dump-weights PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

ingot_program(text_probe TextProbe.cpp LINK ingot_vocabulary)
set_target_properties(text_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_options(text_probe PRIVATE -O0)

ingot_library(sample_artifact SampleArtifact.cpp LINK ingot_artifact)
target_compile_options(sample_artifact PRIVATE -O0)
