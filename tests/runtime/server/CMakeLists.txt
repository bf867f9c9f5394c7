ingot_unit_test(admission_test AccessTest.cpp MemoryBudgetTest.cpp LINK ingot_server)
ingot_unit_test(request_log_test RequestLogTest.cpp LINK ingot_server)
