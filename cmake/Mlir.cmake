# Libraries built on MLIR, and their TableGen rules.
include_guard()

add_library(ingot_mlir INTERFACE)
target_include_directories(ingot_mlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS})
target_link_libraries(ingot_mlir INTERFACE MLIR ingot_llvm)

# No hot loop includes MLIR, so that code is optimized for size, which builds faster.
ingot_precompile(ingot_mlir_headers OPTIONS -Oz FOLDERS ${MLIR_INCLUDE_DIRS}
  HEADERS llvm/ADT/TypeSwitch.h mlir/Dialect/Arith/IR/Arith.h mlir/Dialect/Func/IR/FuncOps.h
          mlir/Dialect/Math/IR/Math.h mlir/IR/BuiltinOps.h mlir/IR/DialectImplementation.h
          mlir/IR/IRMapping.h mlir/IR/PatternMatch.h mlir/Pass/Pass.h)

# ingot_mlir_library(NAME SOURCES... [LINK TARGETS...]). Keep a program's MLIR code in such a
# library: programs are compiled with other flags than the precompiled header.
function(ingot_mlir_library name)
  ingot_library(${name} ${ARGN})
  target_link_libraries(${name} PUBLIC ingot_mlir)
  ingot_use_precompiled(${name} ingot_mlir_headers)
endfunction()

# ingot_tablegen(TARGET INPUT.td OUTPUT "FLAGS" [OUTPUT "FLAGS"]...)
function(ingot_tablegen target input)
  file(GLOB definitions CONFIGURE_DEPENDS *.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${flags} ${includes} -I${PROJECT_SOURCE_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/${input} --write-if-changed -o ${output}
      DEPENDS ${definitions})
    list(APPEND outputs ${output})
  endwhile()
  add_custom_target(${target}_${input} DEPENDS ${outputs})
  add_dependencies(${target} ${target}_${input})
endfunction()

# ingot_interfaces(TARGET NAME): generates NAME.{h,cpp}.inc from the op interfaces of NAME.td.
function(ingot_interfaces target name)
  ingot_tablegen(${target} ${name}.td
    ${name}.h.inc -gen-op-interface-decls
    ${name}.cpp.inc -gen-op-interface-defs)
endfunction()

# ingot_dialect(TARGET NAME): generates NAME{Dialect,Enums,Attributes,Types,Ops}.{h,cpp}.inc.
function(ingot_dialect target name)
  string(TOLOWER ${name} dialect)
  ingot_tablegen(${target} ${name}Ops.td
    ${name}Dialect.h.inc "-gen-dialect-decls -dialect=${dialect}"
    ${name}Dialect.cpp.inc "-gen-dialect-defs -dialect=${dialect}"
    ${name}Enums.h.inc -gen-enum-decls
    ${name}Enums.cpp.inc -gen-enum-defs
    ${name}Attributes.h.inc "-gen-attrdef-decls -attrdefs-dialect=${dialect}"
    ${name}Attributes.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=${dialect}"
    ${name}Types.h.inc "-gen-typedef-decls -typedefs-dialect=${dialect}"
    ${name}Types.cpp.inc "-gen-typedef-defs -typedefs-dialect=${dialect}"
    ${name}Ops.h.inc -gen-op-decls
    ${name}Ops.cpp.inc -gen-op-defs)
endfunction()
