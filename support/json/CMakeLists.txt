ingot_library(ingot_json Json.cpp LINK ingot_support nlohmann_json::nlohmann_json)
