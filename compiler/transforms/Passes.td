// The passes on the `llm` dialect, in the order in which they run.
include "mlir/Pass/PassBase.td"

def SetCache : Pass<"llm-set-cache", "::mlir::ModuleOp"> {
  let summary = "Gives the caches other formats, and the model another context length";
  let options = [
    Option<"keys", "keys", "std::string", "", "The format of cached keys">,
    Option<"values", "values", "std::string", "", "The format of cached values">,
    Option<"contextLength", "context-length", "int64_t", "0", "The longest sequence">,
  ];
}

def Quantize : Pass<"llm-quantize", "::mlir::ModuleOp"> {
  let summary = "Declares the float matrices of a decoder or a plain graph to be of another type";
  let description = [{
    A matrix keeps its type if its rows are not whole blocks, or if its weights are too small or too
    large for a block's f16 scale; the pass reads it to tell. A decoder in which no matrix ends up
    with the type is an error. A plain graph's activations become f16.
  }];
  let options = [Option<"type", "type", "std::string", [{"q8_0"}], "The matrices' new type">];
}

def CheckDecoder : Pass<"llm-check-decoder", "::mlir::ModuleOp"> {
  let summary = "Checks that a module is a decoder that the later passes can compile";
}

def FiniteBias : Pass<"llm-finite-bias", "::mlir::ModuleOp"> {
  let summary = "Stores hidden keys in a bias as a finite value of the bias's own type";
  let description = [{
    A constant that flows into an attention's bias through selects, additions and conversions, and
    is -inf or below `hiddenBias` of its type, becomes `hiddenBias`. A conversion on the way maps
    the one type's hidden value to the other's.
  }];
}

def VerifyFiniteBias : Pass<"llm-verify-finite-bias", "::mlir::ModuleOp"> {
  let summary = "Rejects a constant that is not finite and can reach an attention's bias";
}

def RotateCache : Pass<"llm-rotate-cache", "::mlir::ModuleOp"> {
  let summary = "Rotates heads by a Hadamard matrix before a block format rounds them";
  let description = [{
    The rotation spreads an outlier channel over its head, so that it does not set the scale of a
    whole block. Queries are rotated with the keys, which keeps their products; the attention's
    result is rotated back.
  }];
}

def FoldGathers : Pass<"llm-fold-gathers", "::mlir::ModuleOp"> {
  let summary = "Moves the column orders of act-order matrices into views of other weights";
  let description = [{
    Each `llm.gather_columns` moves up through the elementwise ops and norms that feed it. It ends
    in the rows of the linear layers before them, or as a load from a value that is in memory
    anyway, and so costs no launch. Equal gathers should have been merged first.
  }];
}

def LiftSmallHeads : Pass<"llm-lift-small-heads", "::mlir::ModuleOp"> {
  let summary = "Keeps queries, keys and values from small weights out of f16's denormals";
  let description = [{
    The size of each attention's operands is estimated from a sample of the weights that make them.
    Small values are multiplied by a power of two, and the attention's result is divided by it.
    Small queries or keys trade such a factor with each other. Ordinary layers stay as they are.
  }];
}

def DropCheckpoints : Pass<"llm-drop-checkpoints", "::mlir::ModuleOp"> {
  let summary = "Removes the checkpoints of values that other ops read";
  let description = [{
    A self-test replaces the values at checkpoints, so nothing fuses across one. Without a self-test
    that would cost launches for nothing.
  }];
}

def ChooseActivations : Pass<"llm-choose-activations", "::mlir::ModuleOp"> {
  let summary = "Sets llm.activations, the type to which the inputs of products are rounded";
  let description = [{
    The option overrides what the module states. With neither, a decoder takes int8 if it multiplies
    quantized weights and otherwise f16, and a plain graph takes the type that it computes in.
  }];
  let dependentDialects = ["::ingot::llm::LlmDialect"];
  let options = [Option<"requested", "requested", "std::string", "", "int8, f16, bf16 or f32">];
}

def MeasureVocabulary : Pass<"llm-measure-vocabulary", "::mlir::ModuleOp"> {
  let summary = "Sets llm.vocabulary_size and llm.logit_count from a whole decoder";
}

def SplitTensors : Pass<"llm-split-tensors", "::mlir::ModuleOp"> {
  let summary = "Replaces the decoder by a function for each rank, with a share of every layer";
  let description = [{
    A linear layer on a whole input computes a share of its outputs. Work on single columns or
    heads follows that share, up to a linear layer that takes it as its inputs; an all-reduce adds
    up that one's results. Any other reader gets the whole value from an all-gather.
  }];
  let options = [Option<"ranks", "ranks", "int64_t", "2", "The number of GPUs">];
}

def SplitLayers : Pass<"llm-split-layers", "::mlir::ModuleOp"> {
  let summary = "Replaces the decoder by a function for each rank, with whole layers";
  let options = [ListOption<"shares", "shares", "double", "Each rank's proportion of the layers">];
}

def PlanPages : Pass<"llm-plan-pages", "::mlir::ModuleOp"> {
  let summary = "Puts caches whose masks keep the same old keys into one group of pages";
}

def PlanState : Pass<"llm-plan-state", "::mlir::ModuleOp"> {
  let summary = "Places the recurrent states of all layers end to end in a sequence's slot";
}

def Fuse : Pass<"llm-fuse", "::mlir::ModuleOp"> {
  let summary = "Gathers every computing op into an llm.fusion";
  let description = [{
    An attention takes its append and the work on its queries, keys and values. Linear layers with
    one input take the work on that input and the elementwise work on their results. A delta net
    takes the work on its result, and a mixture of experts that on its inputs too. What remains
    forms chains of row ops. No op is duplicated.
  }];
}
