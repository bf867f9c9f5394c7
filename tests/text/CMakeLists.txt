ingot_unit_test(vocabulary_test VocabularyTest.cpp LINK ingot_text)
