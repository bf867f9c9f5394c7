ingot_unit_test(admission_test AccessTest.cpp MemoryBudgetTest.cpp LINK ingot_server)
