# The check of a replay is built into the runtime, for every AMD target.
get_target_property(processors ingot_targets AMD_PROCESSORS)
foreach(processor IN LISTS processors)
  add_custom_command(
    OUTPUT ${processor}.hsaco
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang -x hip -std=c++20 -Os -fuse-cuid=none
            --offload-arch=${processor} --offload-device-only --no-gpu-bundle-output -nogpuinc
            -nogpulib -mcode-object-version=5 -I ${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/ReplayCheck.hip -o ${processor}.hsaco
    DEPENDS ReplayCheck.hip ReplayStamp.h ${PROJECT_SOURCE_DIR}/artifact/Draws.h
            ${PROJECT_SOURCE_DIR}/artifact/TokenRow.h
    VERBATIM)
  list(APPEND codeObjects ${processor}.hsaco)
endforeach()
add_custom_command(
  OUTPUT ReplayCheckCode.inc
  COMMAND ${CMAKE_COMMAND} "-DNAMES=${processors}" -DSUFFIX=hsaco -DOUTPUT=ReplayCheckCode.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedBytes.cmake
  DEPENDS ${codeObjects} ${PROJECT_SOURCE_DIR}/cmake/EmbedBytes.cmake
  VERBATIM)

ingot_library(ingot_replay ReplayCheck.cpp ReplayCheckCode.inc LINK ingot_driver)
target_compile_definitions(ingot_replay PUBLIC INGOT_VERSION="${PROJECT_VERSION}")
