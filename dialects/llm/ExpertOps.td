// The mixture of experts of the `llm` dialect. LlmOps.td includes this file.
#ifndef INGOT_LLM_EXPERT_OPS_TD
#define INGOT_LLM_EXPERT_OPS_TD

def Llm_ExpertsOp : Llm_Op<"experts", [
    Pure, IsolatedFromAbove, SingleBlock, AttrSizedOperandSegments,
    AllTypesMatch<["input", "router_input", "result"]>,
    DeclareOpInterfaceMethods<Llm_CoreOpInterface, ["takesTile", "takesEpilogue"]>,
    DeclareOpInterfaceMethods<Llm_MultiplyingOpInterface>,
    DeclareOpInterfaceMethods<Llm_RankOpInterface, ["belongsToRank"]>]> {
  let summary = "the weighted sum of the gated feed-forward networks that a router chooses";
  let description = [{
    A token takes the `choices` experts with the largest logits `router * router_input`, computed
    in f32; of equal logits, the first. Their weights are the softmax of all logits, or of the
    chosen ones if `normalized`, times `scales[expert]`.

    Expert e gives `down[e] * region(gate[e] * input, up[e] * input)`, with a scalar region as in
    `llm.elementwise`. Without `up`, `gate[e]` has the gate's rows and then those of up.

    `shared` has the router, gate, up and down of one more expert, which every token takes. Its
    router is a vector, its weight is `sigmoid(router . router_input)`, and its width is its own.

    With `first`, the stacks hold only a rank's share of the experts, from that one on. The others
    are routed to as ever, and add nothing.
  }];
  let arguments = (ins Llm_Rows:$input, Llm_Rows:$router_input, Llm_StoredType:$router,
                       Llm_StoredType:$gate, Optional<Llm_StoredType>:$up, Llm_StoredType:$down,
                       Optional<Llm_StoredType>:$scales, Variadic<Llm_StoredType>:$shared,
                       I64Attr:$choices, UnitAttr:$normalized, OptionalAttr<I64Attr>:$first);
  let results = (outs Llm_Rows:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $input `choices` `(` $choices `)` (`normalized` $normalized^)? (`first` `(` $first^ `)`)?
    `router` `(` $router_input `,` $router `:` qualified(type($router)) `)`
    `gate` `(` $gate `:` qualified(type($gate)) `)` (`up` `(` $up^ `:` qualified(type($up)) `)`)?
    `down` `(` $down `:` qualified(type($down)) `)`
    (`scales` `(` $scales^ `:` qualified(type($scales)) `)`)?
    (`shared` `(` $shared^ `:` qualified(type($shared)) `)`)? attr-dict `:` type($input) $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The operands of `shared`.
    struct SharedExpert {
      static constexpr size_t operands = 4;
      ::mlir::TypedValue<StoredType> router, gate, up, down;

      int64_t getHiddenWidth() const { return down.getType().getShape().back(); }
    };

    bool hasShared() { return !getShared().empty(); }
    SharedExpert getSharedExpert();
    int64_t getCount() { return getDown().getType().getShape().front(); }
    /// The experts among which the router chooses.
    int64_t getRoutedCount() { return getFirst() ? getRouter().getType().getShape()[0] : getCount(); }
    int64_t getHiddenWidth() { return getDown().getType().getShape().back(); }
    /// The weight that holds the rows of up.
    ::mlir::TypedValue<StoredType> getUpSource() { return getUp() ? getUp() : getGate(); }
  }];
}

#endif
