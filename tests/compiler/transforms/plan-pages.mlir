// RUN: %{opt} %s --llm-plan-pages | FileCheck %s

!heads = tensor<?x2x32xf32>
// A page of 32 tokens has 64 blocks of keys and 64 of values: 64 * (64 + 64) = 8192 bytes.
!wide = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>
// 64 * (34 + 24) = 3712 bytes.
!narrow = !llm.kv_cache<k = q8_0, v = q5_1, heads = 2, dim = 32>
#score = #llm.score<scale(1)>

// CHECK-LABEL: @global_layer
// CHECK-NEXT: llm.cache at <group = 0, offset = 0>
func.func @global_layer(%x: !heads, %batch: !llm.batch) {
  %old = llm.cache : !narrow
  %kv = llm.append %old, %x, %x, %batch : !narrow, !heads
  %0 = llm.attention %x, %kv, %batch after_cache
      mask(#llm.mask<causal>) score(#score) : !heads, !narrow
  return
}

// CHECK-LABEL: @windowed_layer_gets_its_own_group
// CHECK-NEXT: llm.cache at <group = 1, offset = 0>
func.func @windowed_layer_gets_its_own_group(%x: !heads, %batch: !llm.batch) {
  %old = llm.cache : !wide
  %kv = llm.append %old, %x, %x, %batch : !wide, !heads
  %0 = llm.attention %x, %kv, %batch after_cache
      mask(#llm.mask<and(causal, window(64))>) score(#score) : !heads, !wide
  return
}

// Each function is a GPU, with pages of its own.
// CHECK-LABEL: @next_global_layer_follows_in_the_page
// CHECK-NEXT: llm.cache at <group = 0, offset = 0>
// CHECK: llm.cache at <group = 0, offset = 3712>
// CHECK: llm.cache at <group = 0, offset = 11904>
func.func @next_global_layer_follows_in_the_page(%x: !heads, %batch: !llm.batch) {
  %old0 = llm.cache : !narrow
  %kv0 = llm.append %old0, %x, %x, %batch : !narrow, !heads
  %0 = llm.attention %x, %kv0, %batch after_cache
      mask(#llm.mask<causal>) score(#score) : !heads, !narrow
  %old1 = llm.cache : !wide
  %kv1 = llm.append %old1, %x, %x, %batch : !wide, !heads
  %1 = llm.attention %x, %kv1, %batch after_cache
      mask(#llm.mask<causal>) score(#score) : !heads, !wide
  %old2 = llm.cache : !wide
  %kv2 = llm.append %old2, %x, %x, %batch : !wide, !heads
  %2 = llm.attention %x, %kv2, %batch after_cache
      mask(#llm.mask<causal>) score(#score) : !heads, !wide
  return
}

// CHECK-LABEL: @chunks_reach_as_far_as_a_window
// CHECK-NEXT: llm.cache at <group = 1, offset = 0>
func.func @chunks_reach_as_far_as_a_window(%x: !heads, %batch: !llm.batch) {
  %old = llm.cache : !wide
  %kv = llm.append %old, %x, %x, %batch : !wide, !heads
  %0 = llm.attention %x, %kv, %batch after_cache
      mask(#llm.mask<and(causal, chunked(64))>) score(#score) : !heads, !wide
  return
}

// CHECK-LABEL: @whole_spans_need_no_old_key
// CHECK-NEXT: llm.cache at <group = 1, offset = 0>
func.func @whole_spans_need_no_old_key(%x: !heads, %batch: !llm.batch) {
  %old = llm.cache : !wide
  %kv = llm.append %old, %x, %x, %batch : !wide, !heads
  %0 = llm.attention %x, %kv, %batch after_cache
      mask(#llm.mask<or(and(causal, window(64)), spans)>) score(#score) : !heads, !wide
  return
}

// CHECK-LABEL: @sink_tokens_make_another_group
// CHECK-NEXT: llm.cache at <group = 2, offset = 0>
func.func @sink_tokens_make_another_group(%x: !heads, %batch: !llm.batch) {
  %old = llm.cache : !wide
  %kv = llm.append %old, %x, %x, %batch : !wide, !heads
  %0 = llm.attention %x, %kv, %batch after_cache
      mask(#llm.mask<and(causal, or(window(64), first(4)))>) score(#score) : !heads, !wide
  return
}

// CHECK-LABEL: @shared_cache_keeps_what_any_reader_needs
// CHECK-NEXT: llm.cache at <group = 0, offset = 0>
func.func @shared_cache_keeps_what_any_reader_needs(%x: !heads, %batch: !llm.batch) {
  %old = llm.cache : !wide
  %kv = llm.append %old, %x, %x, %batch : !wide, !heads
  %0 = llm.attention %x, %kv, %batch after_cache
      mask(#llm.mask<and(causal, window(64))>) score(#score) : !heads, !wide
  %1 = llm.attention %x, %kv, %batch after_cache
      mask(#llm.mask<causal>) score(#score) : !heads, !wide
  return
}

// CHECK-LABEL: @positions_from_zero_keep_every_key
// CHECK-NEXT: llm.cache at <group = 0, offset = 0>
func.func @positions_from_zero_keep_every_key(%x: !heads, %batch: !llm.batch) {
  %old = llm.cache : !wide
  %kv = llm.append %old, %x, %x, %batch : !wide, !heads
  %0 = llm.attention %x, %kv, %batch from_zero
      mask(#llm.mask<and(causal, window(64))>) score(#score) : !heads, !wide
  return
}
