pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

ingot_library(ingot_text
  AddedTokens.cpp
  ChatTemplate.cpp
  Regex.cpp
  Spelling.cpp
  StreamDecoder.cpp
  TextSteps.cpp
  Tokenizer.cpp
  Utf8.cpp
  WordEncoder.cpp
  jinja/Access.cpp
  jinja/Builtin.cpp
  jinja/Evaluator.cpp
  jinja/ExpressionParser.cpp
  jinja/Globals.cpp
  jinja/JsonReader.cpp
  jinja/Lexer.cpp
  jinja/Methods.cpp
  jinja/Operators.cpp
  jinja/Parser.cpp
  jinja/Printing.cpp
  jinja/ScalarFilters.cpp
  jinja/SequenceFilters.cpp
  jinja/Strings.cpp
  jinja/Tests.cpp
  jinja/Value.cpp
  LINK ingot_schema ingot_support PkgConfig::pcre2 PkgConfig::utf8proc)
target_link_libraries(ingot_text PRIVATE ingot_json)
