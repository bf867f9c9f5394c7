# Libraries that several folders use. scripts/build installs them from Debian.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
find_program(INGOT_FLATC flatc REQUIRED)
# The chat page's Markdown library is built into `ingot`, so the packages carry its licence.
find_file(INGOT_MARKED marked.min.js PATHS /usr/share/javascript/marked REQUIRED)
find_file(INGOT_MARKED_LICENCE copyright PATHS /usr/share/doc/libjs-marked NO_DEFAULT_PATH REQUIRED)

# The simulator reads operands in the order that this version of LLVM prints them.
find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)
find_package(MLIR REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/mlir)

add_library(ingot_llvm INTERFACE)
target_include_directories(ingot_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ingot_llvm INTERFACE LLVM)
