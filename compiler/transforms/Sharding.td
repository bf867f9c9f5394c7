// What `llm-split-tensors` asks of each op.
include "mlir/IR/OpBase.td"

def ShardableOpInterface : OpInterface<"ShardableOpInterface"> {
  let cppNamespace = "::ingot::llm";
  let description = "The defaults describe an op that every rank runs whole.";
  let methods = [
    InterfaceMethod<"What the op has that cannot be split, as a noun; empty if nothing.",
                    "::llvm::StringRef", "findObstacle", (ins), "", "return {};">,
    InterfaceMethod<"Where the result can be cut, if a rank can compute a share of it.",
                    "::ingot::llm::MaybeGrain", "findGrain",
                    (ins "const ::ingot::llm::Grains &":$grains), "", "return std::nullopt;">,
    InterfaceMethod<"Notes the part of each operand that gives `step.shares` of the result.",
                    "void", "planShare", (ins "::ingot::llm::SharedStep &":$step), "",
                    [{ llvm_unreachable("an op with a grain plans its shares"); }]>,
    InterfaceMethod<"For a whole result: may give each rank a term of it, and set `step.reduces`.",
                    "void", "planSum",
                    (ins "::ingot::llm::SharedStep &":$step, "::ingot::llm::Cutter &":$cutter), "",
                    "return;">,
    InterfaceMethod<"Builds the op that one rank runs.", "::mlir::Operation *", "buildPart",
                    (ins "const ::ingot::llm::RankPart &":$part), "", "return part.clone();">
  ];
}
