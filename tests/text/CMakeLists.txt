ingot_unit_test(vocabulary_test VocabularyTest.cpp LINK ingot_text)

ingot_program(text_probe TextProbe.cpp LINK ingot_vocabulary)
set_target_properties(text_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_options(text_probe PRIVATE -O0)
