// One attention, in which each token's table row is its query, its key and its value.

// A token sees its whole span. Otherwise it looks back within its block of four, and at token 0.
#mask = #llm.mask<or(spans, and(causal, or(chunked(4), first(1))))>
#score = #llm.score<scale(0.125), softcap(30), alibi(8)>

!table = !llm.weight<f32, 16x64>
!rows = tensor<?x64xf32>
!heads = tensor<?x2x32xf32>
!outputs = tensor<?x64xf32, #llm.outputs>
!cache = !llm.kv_cache<k = q8_0, v = f16, heads = 2, dim = 32>

module attributes {llm.context_length = 256, llm.source = "table.safetensors"} {
  func.func @decoder(%batch: !llm.batch) -> !outputs {
    %table = llm.weight "table" : !table
    %rows = llm.embedding %table, %batch : !table -> !rows
    %heads = llm.reshape %rows : !rows -> !heads

    %earlier = llm.cache : !cache
    %cache = llm.append %earlier, %heads, %heads, %batch : !cache, !heads
    %mixed = llm.attention %heads, %cache, %batch after_cache mask(#mask) score(#score)
        : !heads, !cache

    %merged = llm.reshape %mixed : !heads -> !rows
    %result = llm.output_rows %merged, %batch : !rows -> !outputs
    return %result : !outputs
  }
}
