// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @graph() {
  // expected-error @+1 {{needs an f64 for floats}}
  %result = graph.fill (#size.dim<1>)
      : !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph() {
  // expected-error @+1 {{needs one integer for each element}}
  %result = graph.integers [#size.dim<1>]
      : !graph.tensor<[3], i64>
  return
}

// -----

func.func @graph() {
  // expected-error @+1 {{has no axis 1}}
  %result = graph.iota 1
      : !graph.tensor<[3], i64>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{needs 2 operands}}
  %result = graph.map add %0
      : (!graph.tensor<[3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>, %1: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{cannot apply and to}}
  %result = graph.map and %0, %1
      : (!graph.tensor<[3], f32>, !graph.tensor<[3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>, %1: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{[3], i1>}}
  %result = graph.map less %0, %1
      : (!graph.tensor<[3], f32>, !graph.tensor<[3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{cannot repeat an axis of 3 to 6}}
  %result = graph.broadcast %0
      : (!graph.tensor<[3], f32>) -> !graph.tensor<[6], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{needs a rank of 2}}
  %result = graph.broadcast %0
      : (!graph.tensor<[3], f32>) -> !graph.tensor<[2, 3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{changes the number of elements}}
  %result = graph.reshape %0
      : (!graph.tensor<[2, 3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a permutation}}
  %result = graph.transpose [0, 0] %0
      : (!graph.tensor<[2, 3], f32>) -> !graph.tensor<[2, 3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{[2, 1], f32>}}
  %result = graph.slice %0 {axis = 1, start = #size.dim<0>, step = #size.dim<1>}
      : (!graph.tensor<[2, 3], f32>) -> !graph.tensor<[1, 1], f32>
  return
}

// -----

func.func @graph() {
  // expected-error @+1 {{needs an operand}}
  %result = graph.concat {axis = 0}
      : () -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>, %1: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{[6], f32>}}
  %result = graph.concat %0, %1 {axis = 0}
      : (!graph.tensor<[3], f32>, !graph.tensor<[3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>, %1: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{[3], i64>}}
  %result = graph.gather %0, %1 {axis = 0}
      : (!graph.tensor<[3], f32>, !graph.tensor<[3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs ascending axes}}
  %result = graph.reduce sum [1, 0] %0
      : (!graph.tensor<[2, 3], f32>) -> !graph.tensor<[1, 1], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[2, 3], f32>, %1: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{[3, 3], f32>}}
  %result = graph.matmul %0, %1
      : (!graph.tensor<[2, 3], f32>, !graph.tensor<[2, 3], f32>) -> !graph.tensor<[2, 3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[2, 3], f32>, %1: !llm.weight<f32, 3x4>) {
  // expected-error @+1 {{cannot multiply}}
  %result = graph.linear %0, %1
      : (!graph.tensor<[2, 3], f32>, !llm.weight<f32, 3x4>) -> !graph.tensor<[2, 3], f32>
  return
}

// -----

func.func @graph(%0: !llm.weight<f32, 3x4>) {
  // expected-error @+1 {{[3, 4], f32>}}
  %result = graph.decode %0
      : (!llm.weight<f32, 3x4>) -> !graph.tensor<[2, 3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], i32>) {
  // expected-error @+1 {{needs rows of floats}}
  %result = graph.softmax %0
      : (!graph.tensor<[3], i32>) -> !graph.tensor<[3], i32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{[2, 3], f32>}}
  %result = graph.norm rms %0 {epsilon = 0.0 : f32}
      : (!graph.tensor<[2, 3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[1, 1, 2, 4], f32>, %1: !graph.tensor<[1, 2, 3], f32>, %2: !graph.tensor<[1, 2, 3], f32>) {
  // expected-error @+1 {{turns more elements than a head has}}
  %result = graph.rope %0, %1, %2
      : (!graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[1, 2, 3], f32>, !graph.tensor<[1, 2, 3], f32>) -> !graph.tensor<[1, 1, 2, 4], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[1, 1, 2, 4], f32>, %1: !graph.tensor<[1, 1, 2, 4], f32>, %2: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{[1], i64>}}
  %result = graph.append %0, %1, %2
      : (!graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[3], f32>) -> !graph.tensor<[1, 1, 2, 4], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[1, 1, 2, 4], f32>, %1: !graph.tensor<[1, 1, 2, 4], f32>, %2: !graph.tensor<[1, 1, 2, 4], f32>) {
  // expected-error @+1 {{needs a `visible` operand}}
  %result = graph.attention %0, %1, %2 mask(#llm.mask<tensor>) score(#llm.score<scale(1.0)>)
      : (!graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[1, 1, 2, 4], f32>) -> !graph.tensor<[1, 1, 2, 4], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[1, 1, 2, 4], f32>, %1: !graph.tensor<[1, 1, 2, 4], f32>, %2: !graph.tensor<[1, 1, 2, 4], f32>) {
  // expected-error @+1 {{has neither spans nor ALiBi}}
  %result = graph.attention %0, %1, %2 mask(#llm.mask<spans>) score(#llm.score<scale(1.0)>)
      : (!graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[1, 1, 2, 4], f32>) -> !graph.tensor<[1, 1, 2, 4], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[1, 1, 2, 4], f32>, %1: !graph.tensor<[1, 1, 2, 8], f32>, %2: !graph.tensor<[1, 1, 2, 4], f32>) {
  // expected-error @+1 {{[1, 1, 2, 4], f32>}}
  %result = graph.attention %0, %1, %2 mask(#llm.mask<full>) score(#llm.score<scale(1.0)>)
      : (!graph.tensor<[1, 1, 2, 4], f32>, !graph.tensor<[1, 1, 2, 8], f32>, !graph.tensor<[1, 1, 2, 4], f32>) -> !graph.tensor<[1, 1, 2, 4], f32>
  return
}

// -----

// expected-error @+1 {{expected max, min or floordiv of two}}
func.func private @graph(!graph.tensor<[max(1)], f32>)

// -----

func.func @kernel(%rows: i32) {
  // expected-error @+1 {{needs 1 regions}}
  kernel.each_row(%rows) : (i32) -> ()
  return
}

// -----

func.func @kernel(%rows: i32) {
  // expected-error @+1 {{needs 1 arguments in region 0}}
  kernel.each_row(%rows) : (i32) -> () {
    kernel.yield
  }
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], i1>) {
  // expected-error @+1 {{needs '!graph.tensor<[], i1>'}}
  %result = graph.choose %0, %0, %0
      : (!graph.tensor<[3], i1>, !graph.tensor<[3], i1>, !graph.tensor<[3], i1>) -> !graph.tensor<[3], i1>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], f32>) {
  // expected-error @+1 {{needs '!graph.tensor<[3], i1>'}}
  %result = graph.check "wrong" [] %0, %0
      : (!graph.tensor<[3], f32>, !graph.tensor<[3], f32>) -> !graph.tensor<[3], f32>
  return
}

// -----

func.func @graph(%0: !graph.tensor<[3], i1>) {
  // expected-error @+1 {{needs rows of numbers}}
  %result = graph.scan %0 : (!graph.tensor<[3], i1>) -> !graph.tensor<[3], i1>
  return
}

// -----

!heads = !graph.tensor<[1, 1, 3, 8], f32>
func.func @graph(%0: !heads) {
  // expected-error @+1 {{needs two numbers in its score_range}}
  %result = graph.attention %0, %0, %0 mask(#llm.mask<full>) score(#llm.score<scale(1)>)
      {score_range = array<f32: 0.0>} : (!heads, !heads, !heads) -> !heads
  return
}
