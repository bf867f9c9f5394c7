ingot_program(ingot-steps Steps.cpp LINK ingot_engine nlohmann_json::nlohmann_json)
set_target_properties(ingot-steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
# The JSON library takes far longer to optimize than to run.
target_compile_options(ingot-steps PRIVATE -O0)
