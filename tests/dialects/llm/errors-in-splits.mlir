// A case for each rule of the ops of a split decoder.
// RUN: ingot-opt %s --verify-diagnostics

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
