// A case for each rule of layer norms, slices, position tables and weights for each head.
// RUN: ingot-opt %s --verify-diagnostics

!rows = tensor<?x64xf32>
!heads = tensor<?x2x32xf32>
!vector = !llm.weight<f32, 64>
!per_head = !llm.weight<f32, 2x32>
!three_heads = !llm.weight<f32, 3x32>
!table = !llm.weight<f32, 100x64>

module attributes {llm.context_length = 101} {
  func.func @too_few_positions(%table: !table, %batch: !llm.batch) {
    // expected-error @+1 {{has a table of 100 positions, but the context has 101}}
    %0 = llm.position_embedding %table, %batch : !table -> !rows
    return
  }
}

func.func @positions_of_another_width(%table: !table, %batch: !llm.batch) {
  // expected-error @+1 {{gives 'tensor<?x64xf32>', not 'tensor<?x100xf32>'}}
  %0 = llm.position_embedding %table, %batch : !table -> tensor<?x100xf32>
  return
}

func.func @negative_epsilon(%x: !rows, %gain: !vector) {
  // expected-error @+1 {{needs an epsilon that is finite and not negative}}
  %0 = llm.layer_norm %x, %gain epsilon(-1.0) : !rows, !vector
  return
}

func.func @weights_for_other_heads(%x: !heads, %gain: !three_heads) {
  // expected-error @+1 {{needs a vector of 32 weights}}
  %0 = llm.layer_norm %x, %gain epsilon(1.0) : !heads, !three_heads
  return
}

func.func @bias_for_the_whole_row(%x: !heads, %gain: !per_head, %bias: !vector) {
  // expected-error @+1 {{needs a vector of 32 weights}}
  %0 = llm.layer_norm %x, %gain, %bias epsilon(1.0) : !heads, !per_head, !vector
  return
}

func.func @last_head_past_the_row(%x: !rows) {
  // expected-error @+1 {{reaches outside its input's rows of 64 elements}}
  %0 = llm.slice %x offset(17) stride(32) : !rows -> tensor<?x2x16xf32>
  return
}

func.func @negative_offset(%x: !rows) {
  // expected-error @+1 {{reaches outside}}
  %0 = llm.slice %x offset(-1) stride(0) : !rows -> tensor<?x16xf32>
  return
}

func.func @slice_with_other_rows(%x: !rows) {
  // expected-error @+1 {{gives 'tensor<?x16xf32>'}}
  %0 = llm.slice %x offset(0) stride(0) : !rows -> tensor<?x16xf32, #llm.outputs>
  return
}

func.func @rope_without_amplitude(%x: !heads, %batch: !llm.batch) {
  // expected-error @+1 {{needs a positive amplitude}}
  %0 = llm.rope %x, %batch halves dims(32) base(1.0e4) {amplitude = 0.0 : f32} : !heads
  return
}
