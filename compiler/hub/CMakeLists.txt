find_package(CURL REQUIRED)
ingot_library(ingot_hub Download.cpp Http.cpp ModelFiles.cpp
              LINK ingot_support ingot_llvm CURL::libcurl nlohmann_json::nlohmann_json)
ingot_cold_code(ingot_hub)
