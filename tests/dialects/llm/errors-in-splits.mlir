// A case for each rule of the ops of a split decoder.
// RUN: ingot-opt %s --verify-diagnostics

!matrix = !llm.weight<q8_0, 4x64>

func.func @no_such_axis(%weight: !matrix) {
  // expected-error @+1 {{needs an axis of}}
  %0 = llm.weight_part %weight axis(2) [0, 4] : !matrix -> !matrix
  return
}

func.func @past_the_end(%weight: !matrix) {
  // expected-error @+1 {{takes 2 to 6 of 4}}
  %0 = llm.weight_part %weight axis(0) [2, 6] : !matrix -> !matrix
  return
}

func.func @inside_a_block(%weight: !matrix) {
  // expected-error @+1 {{cuts 16 to 48 out of blocks of 32}}
  %0 = llm.weight_part %weight axis(1) [16, 48] : !matrix -> !llm.weight<q8_0, 4x32>
  return
}

func.func @wrong_shape(%weight: !matrix) {
  // expected-error @+1 {{gives q8_0 of the shape [2, 64]}}
  %0 = llm.weight_part %weight axis(0) [0, 2] : !matrix -> !matrix
  return
}

func.func @not_among_the_shares(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{with its own 4 among them}}
  %0 = llm.all_gather %x [3, 5] : tensor<?x4xf32> -> tensor<?x8xf32>
  return
}

func.func @wrong_sum(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{gives 'tensor<?x9xf32>', not 'tensor<?x8xf32>'}}
  %0 = llm.all_gather %x [4, 5] : tensor<?x4xf32> -> tensor<?x8xf32>
  return
}
