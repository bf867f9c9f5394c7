// RUN: %{opt} %s --canonicalize | FileCheck %s

!heads = tensor<?x2x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>
#score = #llm.score<scale(1)>

// CHECK-LABEL: @narrower_window_wins
// CHECK: #llm.mask<and(causal, window(4))>
func.func @narrower_window_wins(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<and(window(8), causal, window(4))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @wider_window_wins
// CHECK: #llm.mask<window(8)>
func.func @wider_window_wins(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<or(window(8), window(4))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @full_is_neutral
// CHECK: #llm.mask<causal>
func.func @full_is_neutral(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<and(full, causal)>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @full_absorbs
// CHECK: #llm.mask<full>
func.func @full_absorbs(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<or(causal, full)>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @ahead_of_nothing_is_causal
// CHECK: #llm.mask<causal>
func.func @ahead_of_nothing_is_causal(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<ahead(0)>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @causal_is_within_ahead
// CHECK: #llm.mask<ahead(3)>
func.func @causal_is_within_ahead(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<or(causal, ahead(3))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @chunk_within_its_multiple
// CHECK: #llm.mask<chunked(4)>
func.func @chunk_within_its_multiple(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<and(chunked(12), chunked(4))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @unrelated_chunks_stay
// CHECK: #llm.mask<and(chunked(4), chunked(6))>
func.func @unrelated_chunks_stay(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<and(chunked(6), chunked(4))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @stricter_alternative_goes
// CHECK: #llm.mask<causal>
func.func @stricter_alternative_goes(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<or(and(causal, first(2)), causal)>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @common_terms_stand_once
// CHECK: #llm.mask<and(causal, or(window(8), first(4)))>
func.func @common_terms_stand_once(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<or(and(causal, window(8)), and(first(4), causal))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @nesting_is_flattened
// CHECK: #llm.mask<or(causal, spans)>
func.func @nesting_is_flattened(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<or(or(causal), or(and(spans)))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @letter_case_is_ignored
// CHECK: #llm.mask<and(causal, window(4))>
func.func @letter_case_is_ignored(%q: !heads, %kv: !kv, %batch: !llm.batch) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache
      mask(#llm.mask<AND(Causal, WINDOW(4))>) score(#score) : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @needless_tensor_term_takes_its_operand_along
// CHECK: #llm.mask<causal>
// CHECK-NOT: visible
func.func @needless_tensor_term_takes_its_operand_along(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                                        %visible: tensor<?x64xi1>) -> !heads {
  %0 = llm.attention %q, %kv, %batch after_cache mask(#llm.mask<or(causal, and(causal, tensor))>)
      score(#score) visible(%visible : tensor<?x64xi1>) : !heads, !kv
  return %0 : !heads
}
