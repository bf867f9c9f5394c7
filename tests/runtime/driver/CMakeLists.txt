ingot_program(device_probe DeviceProbe.cpp LINK ingot_driver)
set_target_properties(device_probe PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_library(mock_cuda SHARED MockCuda.cpp)
ingot_configure_source(mock_cuda)
target_link_libraries(mock_cuda PRIVATE fmt::fmt tl::expected)
set_target_properties(mock_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(source ${PROJECT_SOURCE_DIR}/tests/harness/hip_kernels.hip)
set(kernels ${CMAKE_CURRENT_BINARY_DIR}/kernels.hsaco)
add_custom_command(
  OUTPUT ${kernels}
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang -x hip --offload-arch=gfx1100 --offload-device-only
          --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=5 -O2
          ${source} -o ${kernels}
  DEPENDS ${source})

ingot_unit_test(driver_tests CudaDeviceTest.cpp HipDeviceTest.cpp ${kernels}
                LINK ingot_driver mock_cuda)
add_dependencies(driver_tests ingot_sim)
target_compile_definitions(driver_tests PRIVATE
  INGOT_KERNELS="${kernels}"
  INGOT_MOCK_CUDA="$<TARGET_FILE:mock_cuda>"
  INGOT_SIMULATOR="$<TARGET_FILE:ingot_sim>")
