find_package(GTest REQUIRED)
ingot_add_subdirectories()

add_test(NAME lit
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit --verbose --succinct --no-progress-bar --workers 1
          --param build=${PROJECT_BINARY_DIR} --param llvm_tools=${LLVM_TOOLS_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR})
