find_package(GTest REQUIRED)
ingot_add_subdirectories()
