ingot_library(ingot_syntax
  CallReader.cpp ElementReader.cpp Input.cpp Markup.cpp ParameterTypes.cpp ReplyGrammar.cpp
  ReplyParser.cpp Syntax.cpp ValueReader.cpp
  LINK ingot_grammar ingot_text)
