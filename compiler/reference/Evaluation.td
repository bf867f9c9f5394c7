// What the reference interpreter asks of each op.
include "mlir/IR/OpBase.td"

def EvaluableOpInterface : OpInterface<"EvaluableOpInterface"> {
  let cppNamespace = "::ingot::reference";
  let methods = [
    InterfaceMethod<"The op's one result for a whole sequence, from no cache and no state.",
                    "::ingot::Result<::ingot::reference::Datum>", "evaluate",
                    (ins "::ingot::reference::Evaluation &":$run)>
  ];
}
