ingot_library(ingot_verify SelfTest.cpp LINK ingot_engine)
