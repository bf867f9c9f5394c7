find_package(CURL REQUIRED)
ingot_library(ingot_hub Download.cpp Http.cpp ModelFiles.cpp
              LINK ingot_json ingot_llvm CURL::libcurl)
ingot_cold_code(ingot_hub)
