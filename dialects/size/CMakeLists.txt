ingot_mlir_library(ingot_size_dialect Dim.cpp DimSyntax.cpp SizeDialect.cpp)
ingot_tablegen(ingot_size_dialect Dim.td
  SizeDialect.h.inc -gen-dialect-decls SizeDialect.cpp.inc -gen-dialect-defs
  SizeAttributes.h.inc -gen-attrdef-decls SizeAttributes.cpp.inc -gen-attrdef-defs)
