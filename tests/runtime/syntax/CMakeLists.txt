ingot_unit_test(reply_parser_test ReplyParserTest.cpp LINK ingot_syntax)

ingot_program(syntax_probe SyntaxProbe.cpp LINK ingot_syntax)
set_target_properties(syntax_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_options(syntax_probe PRIVATE -O0)
