ingot_program(image_probe ImageProbe.cpp LINK ingot_image)
set_target_properties(image_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
