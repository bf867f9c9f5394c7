ingot_library(ingot_toolchain CodeObject.cpp Filter.cpp KernelCache.cpp Toolchain.cpp
              LINK ingot_targets ingot_llvm)
ingot_cold_code(ingot_toolchain)
target_compile_definitions(ingot_toolchain PRIVATE INGOT_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
