ingot_unit_test(json_test JsonTest.cpp LINK ingot_json)
