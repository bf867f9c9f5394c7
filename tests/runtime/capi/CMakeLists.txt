# test_c_api.py compiles its artifacts, and runs it.
ingot_program(c_api_test CApiTest.cpp LINK libingot GTest::gmock GTest::gtest_main)
target_compile_options(c_api_test PRIVATE -O0)
set_target_properties(c_api_test PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
