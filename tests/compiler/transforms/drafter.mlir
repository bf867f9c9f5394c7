// What the passes make of a module with a drafter.

// RUN: %{opt} %s --llm-check-decoder --llm-measure-vocabulary --llm-plan-pages | FileCheck %s --check-prefix=PLANNED
// PLANNED: llm.draft_logit_count = 32
// PLANNED: @decoder
// PLANNED:   llm.cache "model" at <group = 0, offset = 0>
// PLANNED: @follower
// PLANNED:   llm.cache "own" at <group = 0, offset = 4352>
// PLANNED: @drafter
// PLANNED:   llm.cache "own" at <group = 0, offset = 4352>
// PLANNED:   llm.cache "model" at <group = 0, offset = 0>

// RUN: %{opt} %s --llm-set-cache=keys=q4_0 | FileCheck %s --check-prefix=SET
// SET: @follower{{.*}} -> !llm.kv_cache<k = q4_0, v = q8_0

// Queries are rotated as the keys are, whichever function has stored those.
// RUN: %{opt} %s --llm-rotate-cache | FileCheck %s --check-prefix=ROTATED
// ROTATED: @drafter
// ROTATED:   %[[CACHE:.*]] = llm.cache "model"
// ROTATED:   %[[QUERIES:.*]] = llm.hadamard
// ROTATED:   llm.attention %[[QUERIES]], %[[CACHE]]

// RUN: %{opt-fused} %s --kernel-configure=target=gfx1100 --kernel-select | ingot-opt > %t
// RUN: FileCheck %s --check-prefix=LAUNCHES < %t
// LAUNCHES: kernel.entry_point "decoder"
// LAUNCHES:   kernel.variant "verify"
// LAUNCHES:   kernel.variant "verify_invariant"
// LAUNCHES: kernel.entry_point "follower"
// LAUNCHES:   kernel.launch @ingot_remember
// LAUNCHES: kernel.entry_point "drafter"
// LAUNCHES:   kernel.launch @ingot_recall

// RUN: not %{opt} %s --llm-split-tensors=ranks=2 2>&1 | FileCheck %s --check-prefix=SPLIT
// SPLIT: error: {{.*}}cannot split a cache that the drafter reads

// Each of these runs breaks one rule.
// DEFINE: %{rejects} = | not ingot-opt --llm-check-decoder --llm-measure-vocabulary 2>&1 | FileCheck %s --check-prefix

// RUN: sed 's/most = 4/most = 16/' %s %{rejects} MOST
// MOST: error: a draft has 1 to 15 tokens, not 16

// RUN: sed 's/most = 4/most = 4, maskToken = 64/' %s %{rejects} MASK
// MASK: error: the mask token is not among the decoder's 64

// RUN: sed 's/, llm.draft = .*>//' %s %{rejects} UNDECLARED
// UNDECLARED: error: the module must hold only func.func @decoder

// RUN: sed 's/llm.tapped 0/llm.tapped 1/' %s %{rejects} TAP
// TAP: error: {{.*}}belongs in @follower, after a tap of its index and type

// RUN: sed '/^ *llm.tap /p' %s %{rejects} TWICE
// TWICE: error: {{.*}}needs an index and a value of its own

// RUN: sed '/^ *llm.remember/p' %s %{rejects} REMEMBER
// REMEMBER: error: {{.*}}and not after an llm.remember

// RUN: sed 's/llm.cache "own"/llm.cache/' %s %{rejects} UNNAMED
// UNNAMED: error: {{.*}}needs a name in a drafter

// RUN: sed 's/%read = llm.cache "model"/%read = llm.cache "other"/' %s %{rejects} UNFILLED
// UNFILLED: error: {{.*}}must be filled by @decoder or @follower alone

// RUN: sed 's/%kept = llm.cache "own"/%kept = llm.cache "model"/' %s %{rejects} WRITES
// WRITES: error: {{.*}}is the decoder's, which a drafter may only read

// RUN: sed 's/kind = layers/kind = block/' %s %{rejects} BLOCK
// BLOCK: error: {{.*}}only a drafter of one token at a time may read a cache with no append

!rows = tensor<?x64xf32>
!outputs = tensor<?x64xf32, #llm.outputs>
!heads = tensor<?x2x32xf32>
!table = !llm.weight<f16, 64x64>
!short = !llm.weight<f16, 32x64>
!drafts = tensor<?x32xf32, #llm.outputs>
!kv = !llm.kv_cache<k = q8_0, v = q8_0, heads = 2, dim = 32>
#mask = #llm.mask<causal>
#score = #llm.score<scale(1)>

module attributes {llm.context_length = 64, llm.draft = #llm.draft<kind = layers, most = 4>} {
  func.func @decoder(%batch: !llm.batch) -> !outputs {
    %table = llm.weight "table" : !table
    %x = llm.embedding %table, %batch : !table -> !rows
    %heads = llm.reshape %x : !rows -> !heads
    %old = llm.cache "model" : !kv
    %kv = llm.append %old, %heads, %heads, %batch : !kv, !heads
    %mixed = llm.attention %heads, %kv, %batch after_cache mask(#mask) score(#score) : !heads, !kv
    %y = llm.reshape %mixed : !heads -> !rows
    %last = llm.output_rows %y, %batch : !rows -> !outputs
    %logits = llm.linear %last, %table : !outputs, !table -> !outputs
    llm.tap %y as 0 : !rows
    return %logits : !outputs
  }

  func.func @follower(%batch: !llm.batch) -> !kv {
    %y = llm.tapped 0 : !rows
    %before = llm.recall %batch, %y : !rows -> !rows
    %heads = llm.reshape %before : !rows -> !heads
    %old = llm.cache "own" : !kv
    %kv = llm.append %old, %heads, %heads, %batch : !kv, !heads
    llm.remember %y, %batch : !rows
    return %kv : !kv
  }

  func.func @drafter(%batch: !llm.batch) -> !drafts {
    %before = llm.recall %batch -> !rows
    %heads = llm.reshape %before : !rows -> !heads
    %kept = llm.cache "own" : !kv
    %kv = llm.append %kept, %heads, %heads, %batch : !kv, !heads
    %own = llm.attention %heads, %kv, %batch after_cache mask(#mask) score(#score) : !heads, !kv
    %read = llm.cache "model" : !kv
    %mixed = llm.attention %own, %read, %batch after_cache mask(#mask) score(#score) : !heads, !kv
    %y = llm.reshape %mixed : !heads -> !rows
    %last = llm.output_rows %y, %batch : !rows -> !outputs
    %head = llm.weight "head" : !short
    %logits = llm.linear %last, %head : !outputs, !short -> !drafts
    llm.remember %y, %batch : !rows
    return %logits : !drafts
  }
}
