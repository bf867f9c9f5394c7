// The `size` dialect. Its one attribute is the symbolic integer of graphs and of launch programs.
#ifndef INGOT_SIZE_DIM_TD
#define INGOT_SIZE_DIM_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Size_Dialect : Dialect {
  let name = "size";
  let cppNamespace = "::ingot";
  let summary = "Integers that are known only when a program runs";
  let useDefaultAttributePrinterParser = 1;
}

def Size_DimAttr : AttrDef<Size_Dialect, "Dim"> {
  let mnemonic = "dim";
  let summary = "an integer that is known once the inputs are";
  let description = [{
    A polynomial in a normal form, so that equal ones are the same attribute. Dim.h builds them.
    `value` is a constant's value, a symbol's minimum, an element's index, a product's coefficient
    or a sum's constant term. `nodes` counts the expression as a tree.
  }];
  let parameters = (ins "DimKind":$kind, "int64_t":$value, StringRefParameter<>:$name,
                        ArrayRefParameter<"DimAttr">:$operands, "int64_t":$nodes);
  let extraClassDeclaration = [{
    std::optional<int64_t> asConstant() const;
    bool is(int64_t constant) const { return asConstant() == constant; }
    /// False once arithmetic overflowed, or the expression outgrew its limits.
    bool isValid() const { return getKind() != DimKind::Invalid; }
    /// For messages, such as `past + 1`.
    std::string str() const;
  }];
  let hasCustomAssemblyFormat = 1;
}

def Size_DimsAttr : TypedArrayAttrBase<Size_DimAttr, "an array of #size.dim">;

#endif
