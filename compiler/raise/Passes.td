// The passes on an imported graph that are no steps of Raising.h.
include "mlir/Pass/PassBase.td"

def NarrowDoubles : Pass<"graph-narrow-doubles", "::mlir::ModuleOp"> {
  let summary = "Removes the doubles of a plain graph, whose kernels have no such type";
  let description = [{
    Each double becomes an f32 that is its correctly rounded value. A node for which that would take
    arithmetic in double is an error. A decoder's doubles are computed or refused when it is
    converted.
  }];
}

def BindDecoder : Pass<"graph-bind-decoder", "::mlir::ModuleOp"> {
  let summary = "Gives the inputs of a graph with a cache their values in one step of one sequence";
  let description = [{
    The attention mask becomes ones and the position ids a count. `llm.context_length` becomes the
    requested length, or else what it was, within the graph's own limit.
  }];
  let options = [Option<"requested", "context-length", "int64_t", "0", "The longest sequence">];
}

def ConvertDecoder : Pass<"graph-to-decoder", "::mlir::ModuleOp"> {
  let summary = "Replaces a bound and raised graph with a cache by the @decoder of the llm dialect";
  let description = "The tables that it computes join the model's data.";
  let dependentDialects = ["::ingot::llm::LlmDialect"];
  let options = [Option<"prefixLm", "prefix-lm", "bool", "false", "Let spans see themselves">];
}
