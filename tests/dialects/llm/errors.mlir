// A case for each rule of the ops. errors-in-syntax.mlir has those of attributes and types.
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

!rows = tensor<?x64xf32>
!outputs = tensor<?x64xf32, #llm.outputs>
!heads = tensor<?x2x32xf32>
!output_heads = tensor<?x2x32xf32, #llm.outputs>
!vector = !llm.weight<f32, 64>
!matrix = !llm.weight<q8_0, 100x64>

func.func @fixed_number_of_rows(%x: tensor<4x64xf32>) {
  // expected-error @+1 {{must be tensor<?xNxf32>}}
  llm.checkpoint %x "x" : tensor<4x64xf32>
  return
}

func.func @dynamic_width(%x: tensor<?x?xf32>) {
  // expected-error @+1 {{must be tensor<?xNxf32>}}
  llm.checkpoint %x "x" : tensor<?x?xf32>
  return
}

func.func @foreign_encoding(%x: tensor<?x64xf32, "sparse">) {
  // expected-error @+1 {{must be tensor<?xNxf32>}}
  llm.checkpoint %x "x" : tensor<?x64xf32, "sparse">
  return
}

func.func @heads_wider_than_a_row_may_be(%x: tensor<?x8192x4096xf32>) {
  // expected-error @+1 {{must be tensor<?xNxf32> or tensor<?xHxDxf32>}}
  %0 = llm.hadamard %x size(2) : tensor<?x8192x4096xf32>
  return
}

func.func @embedding_of_a_vector(%table: !vector, %batch: !llm.batch) {
  // expected-error @+1 {{needs a matrix as its table}}
  %0 = llm.embedding %table, %batch : !vector -> !rows
  return
}

func.func @embedding_of_another_width(%table: !matrix, %batch: !llm.batch) {
  // expected-error @+1 {{gives 'tensor<?x64xf32>', not 'tensor<?x100xf32>'}}
  %0 = llm.embedding %table, %batch : !matrix -> tensor<?x100xf32>
  return
}

func.func @negative_epsilon(%x: !rows, %gain: !vector) {
  // expected-error @+1 {{needs an epsilon that is finite and not negative}}
  %0 = llm.rms_norm %x, %gain epsilon(-1.0) : !rows, !vector
  return
}

func.func @nan_epsilon(%x: !rows, %gain: !vector) {
  // expected-error @+1 {{needs an epsilon that is finite and not negative}}
  %0 = llm.rms_norm %x, %gain epsilon(0x7FC00000) : !rows, !vector
  return
}

func.func @norm_of_heads_with_a_gain_for_the_row(%x: !heads, %gain: !vector) {
  // expected-error @+1 {{needs a vector of 32 weights}}
  %0 = llm.rms_norm %x, %gain epsilon(0.5) : !heads, !vector
  return
}

func.func @transposed_matrix(%x: !rows, %weight: !llm.weight<f16, 64x100>) {
  // expected-error @+1 {{needs a matrix with rows of 64 weights}}
  %0 = llm.linear %x, %weight : !rows, !llm.weight<f16, 64x100> -> tensor<?x100xf32>
  return
}

func.func @linear_of_a_vector(%x: !rows, %weight: !vector) {
  // expected-error @+1 {{needs a matrix with rows of 64 weights}}
  %0 = llm.linear %x, %weight : !rows, !vector -> !rows
  return
}

func.func @linear_forgets_output_rows(%x: !outputs, %weight: !matrix) {
  // expected-error @+1 {{gives 'tensor<?x100xf32, #llm.outputs>', not 'tensor<?x100xf32>'}}
  %0 = llm.linear %x, %weight : !outputs, !matrix -> tensor<?x100xf32>
  return
}

func.func @reshape_to_another_size(%x: !rows) {
  // expected-error @+1 {{turns rows of 64 elements into rows of 96}}
  %0 = llm.reshape %x : !rows -> tensor<?x3x32xf32>
  return
}

func.func @reshape_to_another_element(%x: !rows) {
  // expected-error @+1 {{gives 'tensor<?x2x32xf32>', not 'tensor<?x2x32xf16>'}}
  %0 = llm.reshape %x : !rows -> tensor<?x2x32xf16>
  return
}

func.func @rope_of_nothing(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{from 2 to the head size 32, but got 0}}
  %0 = llm.rope %x, %batch halves dims(0) base(1.0e4) : !heads
  return
}

func.func @rope_of_odd_dims(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{needs an even number of dims}}
  %0 = llm.rope %x, %batch halves dims(3) base(1.0e4) : !heads
  return
}

func.func @rope_past_the_head(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{from 2 to the head size 32, but got 34}}
  %0 = llm.rope %x, %batch halves dims(34) base(1.0e4) : !heads
  return
}

func.func @rope_with_too_few_divisors(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{needs 2 divisors, but got 1}}
  %0 = llm.rope %x, %batch halves dims(4) base(1.0e4) {divisors = array<f32: 1.0>} : !heads
  return
}

func.func @rope_with_a_zero_base(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{needs a positive base, factor and divisors}}
  %0 = llm.rope %x, %batch halves dims(4) base(0.0) : !heads
  return
}

func.func @rope_with_a_negative_factor(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{needs a positive base, factor and divisors}}
  %0 = llm.rope %x, %batch halves dims(4) base(1.0e4) {factor = -1.0 : f32} : !heads
  return
}

func.func @rope_with_a_zero_divisor(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{needs a positive base, factor and divisors}}
  %0 = llm.rope %x, %batch halves dims(2) base(1.0e4) {divisors = array<f32: 0.0>} : !heads
  return
}

func.func @rope_of_output_rows(%x: !output_heads, %batch: !llm.batch) {
  // expected-error @+1 {{needs a row for every token}}
  %0 = llm.rope %x, %batch halves dims(4) base(1.0e4) : !output_heads
  return
}

func.func @hadamard_of_size_zero(%x: !heads) {
  // expected-error @+1 {{needs a power of two that divides 32, but got 0}}
  %0 = llm.hadamard %x size(0) : !heads
  return
}

func.func @hadamard_across_heads(%x: !heads) {
  // expected-error @+1 {{needs a power of two that divides 32, but got 64}}
  %0 = llm.hadamard %x size(64) : !heads
  return
}

func.func @output_rows_twice(%x: !outputs, %batch: !llm.batch) {
  // expected-error @+1 {{needs a row for every token}}
  %0 = llm.output_rows %x, %batch : !outputs -> !outputs
  return
}

func.func @output_rows_unmarked(%x: !rows, %batch: !llm.batch) {
  // expected-error @+1 {{gives 'tensor<?x64xf32, #llm.outputs>', not 'tensor<?x64xf32>'}}
  %0 = llm.output_rows %x, %batch : !rows -> !rows
  return
}

func.func @checkpoint_of_output_rows(%x: !outputs) {
  // expected-error @+1 {{needs a row for every token}}
  llm.checkpoint %x "x" : !outputs
  return
}

func.func @fusion_yields_another_type(%x: !heads) {
  // expected-error @+1 {{must end in an llm.yield of 'tensor<?x64xf32>'}}
  %0 = llm.fusion rows -> !rows {
    llm.yield %x : !heads
  }
  return
}

func.func @fusion_without_its_core(%x: !rows) {
  // expected-error @+1 {{is of the kind rows, not linear}}
  %0 = llm.fusion linear -> !rows {
    llm.yield %x : !rows
  }
  return
}

func.func @yield_in_a_function() {
  // expected-error @+1 {{expects parent op to be one of 'llm.elementwise, llm.experts, llm.fusion'}}
  llm.yield
}

// -----

!rows = tensor<?x64xf32>

func.func @elementwise_of_weights_alone(%gain: !llm.weight<f32, 64>) {
  // expected-error @+1 {{needs at least one tensor}}
  %0 = llm.elementwise %gain : (!llm.weight<f32, 64>) -> !rows {
  ^bb0(%a: f32):
    llm.yield %a : f32
  }
  return
}

func.func @elementwise_of_a_matrix(%x: !rows, %gain: !llm.weight<f32, 2x64>) {
  // expected-error @+1 {{needs a vector of 64 weights}}
  %0 = llm.elementwise %x, %gain : (!rows, !llm.weight<f32, 2x64>) -> !rows {
  ^bb0(%a: f32, %b: f32):
    llm.yield %a : f32
  }
  return
}

func.func @elementwise_of_token_and_output_rows(%x: tensor<?x64xf32, #llm.outputs>) {
  // expected-error @+1 {{cannot combine 'tensor<?x64xf32, #llm.outputs>' into 'tensor<?x64xf32>'}}
  %0 = llm.elementwise %x : (tensor<?x64xf32, #llm.outputs>) -> !rows {
  ^bb0(%a: f32):
    llm.yield %a : f32
  }
  return
}

func.func @elementwise_with_other_arguments(%x: !rows) {
  // expected-error @+1 {{needs a region with arguments 'f32'}}
  %0 = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32, %b: f32):
    llm.yield %a : f32
  }
  return
}

func.func @elementwise_yields_another_type(%x: !rows) {
  // expected-error @+1 {{must end in an llm.yield of 'i1'}}
  %0 = llm.elementwise %x : (!rows) -> tensor<?x64xi1> {
  ^bb0(%a: f32):
    llm.yield %a : f32
  }
  return
}

func.func @scalar_op_with_no_lowering(%x: !rows) {
  %0 = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    // expected-error @+1 {{is not supported inside llm.elementwise}}
    %sine = math.sin %a : f32
    llm.yield %sine : f32
  }
  return
}

func.func @arithmetic_in_f16(%x: tensor<?x64xf16>) {
  %0 = llm.elementwise %x : (tensor<?x64xf16>) -> tensor<?x64xf16> {
  ^bb0(%a: f16):
    // expected-error @+1 {{is not supported inside llm.elementwise}}
    %sum = arith.addf %a, %a : f16
    llm.yield %sum : f16
  }
  return
}

func.func @f64(%x: !rows) {
  %0 = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    // expected-error @+1 {{is not supported inside llm.elementwise}}
    %wide = arith.extf %a : f32 to f64
    llm.yield %a : f32
  }
  return
}

func.func @rounding_mode(%x: !rows) {
  %0 = llm.elementwise %x : (!rows) -> tensor<?x64xf16> {
  ^bb0(%a: f32):
    // expected-error @+1 {{is not supported inside llm.elementwise}}
    %narrow = arith.truncf %a downward : f32 to f16
    llm.yield %narrow : f16
  }
  return
}

// -----

!heads = tensor<?x2x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>
#causal = #llm.mask<causal>
#score = #llm.score<scale(1)>

module attributes {llm.context_length = 64} {
  func.func @attention_before_the_append(%q: !heads, %batch: !llm.batch) {
    // expected-error @+1 {{must be used by one llm.append alone}}
    %kv = llm.cache : !kv
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score) : !heads, !kv
    return
  }

  func.func @two_versions_of_a_cache(%x: !heads, %batch: !llm.batch) {
    // expected-error @+1 {{must be used by one llm.append alone}}
    %kv = llm.cache : !kv
    %0 = llm.append %kv, %x, %x, %batch : !kv, !heads
    %1 = llm.append %kv, %x, %x, %batch : !kv, !heads
    return
  }

  func.func @append_after_append(%x: !heads, %kv: !kv, %batch: !llm.batch) {
    %0 = llm.append %kv, %x, %x, %batch : !kv, !heads
    // expected-error @+1 {{appends twice to one cache}}
    %1 = llm.append %0, %x, %x, %batch : !kv, !heads
    return
  }

  func.func @append_of_other_heads(%x: tensor<?x4x16xf32>, %kv: !kv, %batch: !llm.batch) {
    // expected-error @+1 {{cannot put 'tensor<?x4x16xf32>' into}}
    %0 = llm.append %kv, %x, %x, %batch : !kv, tensor<?x4x16xf32>
    return
  }

  func.func @append_of_output_rows(%x: tensor<?x2x32xf32, #llm.outputs>, %kv: !kv,
                                   %batch: !llm.batch) {
    // expected-error @+1 {{needs a row for every token}}
    %0 = llm.append %kv, %x, %x, %batch : !kv, tensor<?x2x32xf32, #llm.outputs>
    return
  }

  func.func @queries_of_another_size(%q: tensor<?x2x64xf32>, %kv: !kv, %batch: !llm.batch) {
    // expected-error @+1 {{has queries of size 64 but keys of size 32}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score)
        : tensor<?x2x64xf32>, !kv
    return
  }

  func.func @uneven_groups(%q: tensor<?x3x32xf32>, %kv: !kv, %batch: !llm.batch) {
    // expected-error @+1 {{cannot share 2 KV heads evenly among 3 query heads}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score)
        : tensor<?x3x32xf32>, !kv
    return
  }

  func.func @queries_of_output_rows(%q: tensor<?x2x32xf32, #llm.outputs>, %kv: !kv,
                                    %batch: !llm.batch) {
    // expected-error @+1 {{needs a row for every token}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score)
        : tensor<?x2x32xf32, #llm.outputs>, !kv
    return
  }

  func.func @tensor_term_with_no_operand(%q: !heads, %kv: !kv, %batch: !llm.batch) {
    // expected-error @+1 {{needs a `visible` operand if and only if}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#llm.mask<tensor>) score(#score)
        : !heads, !kv
    return
  }

  func.func @operand_that_the_mask_ignores(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                           %visible: tensor<?x64xi1>) {
    // expected-error @+1 {{needs a `visible` operand if and only if}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score)
        visible(%visible : tensor<?x64xi1>) : !heads, !kv
    return
  }

  func.func @too_many_alternatives(%q: !heads, %kv: !kv, %batch: !llm.batch) {
    // expected-error @+1 {{has a mask that expands to more than 16 alternatives}}
    %0 = llm.attention %q, %kv, %batch after_cache
        mask(#llm.mask<and(or(chunked(2), chunked(3), chunked(5)),
                           or(chunked(7), chunked(11), chunked(13)), or(causal, spans))>)
        score(#score) : !heads, !kv
    return
  }

  func.func @bias_for_other_heads(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                  %bias: tensor<?x4x64xf32>) {
    // expected-error @+1 {{has 2 query heads but a bias for 4}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score)
        bias(%bias : tensor<?x4x64xf32>) : !heads, !kv
    return
  }

  func.func @bias_shorter_than_the_context(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                           %bias: tensor<?x63xf32>) {
    // expected-error @+1 {{covers 63 keys, but the context has 64}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score)
        bias(%bias : tensor<?x63xf32>) : !heads, !kv
    return
  }

  func.func @visible_shorter_than_the_context(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                              %visible: tensor<?x63xi1>) {
    // expected-error @+1 {{covers 63 keys, but the context has 64}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#llm.mask<tensor>) score(#score)
        visible(%visible : tensor<?x63xi1>) : !heads, !kv
    return
  }

  func.func @sinks_for_other_heads(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                   %sinks: !llm.weight<f32, 4>) {
    // expected-error @+1 {{needs a vector of 2 weights}}
    %0 = llm.attention %q, %kv, %batch after_cache mask(#causal) score(#score)
        sinks(%sinks : !llm.weight<f32, 4>) : !heads, !kv
    return
  }
}

// -----

func.func @no_default_mask(%q: tensor<?x2x32xf32>, %batch: !llm.batch,
                           %kv: !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>) {
  // expected-error @+1 {{expected 'mask'}}
  %0 = llm.attention %q, %kv, %batch after_cache score(#llm.score<scale(1)>)
}
