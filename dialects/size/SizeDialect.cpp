// Registers the `size` dialect, with the code that TableGen generates.
#include "dialects/size/Dim.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

#include "dialects/size/SizeDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/size/SizeAttributes.cpp.inc"

void ingot::SizeDialect::initialize() { addAttributes<DimAttr>(); }
