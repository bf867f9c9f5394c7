// The passes from fused `llm` ops or a plain graph to planned launch programs.
include "mlir/Pass/PassBase.td"

def SelectKernels : Pass<"kernel-select", "::mlir::ModuleOp"> {
  let summary = "Replaces a fused decoder or a plain graph by kernels and entry points, for one target";
  let description = [{
    Each rank of a decoder is an entry point with four variants: for one token, for a batch of them,
    for a short step and for any step at all. A graph is one with a single variant. Equal kernels are
    shared.
  }];
  let dependentDialects = ["::ingot::kernel::KernelDialect"];
}

def AddSampler : Pass<"kernel-add-sampler", "::mlir::ModuleOp"> {
  let summary = "Adds the kernels and the entry point that pick tokens from a decoder's logits";
  let dependentDialects = ["::ingot::kernel::KernelDialect"];
  let description = [{
    Their sizes are the module's `llm.vocabulary_size` and `llm.logit_count`. A module without them,
    or with too many tokens for these kernels, gets no sampler.
  }];
}

def PlanMemory : Pass<"kernel-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Gives scratch buffers offsets, sharing bytes among those never alive together";
}
