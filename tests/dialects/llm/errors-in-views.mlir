// A case for each rule of a weight's views, and of the attributes that passes set.
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a part needs an axis, and an end for each begin}}
#odd = #llm.part<axis 0, [0, 4, 8]>

// -----
// expected-error @+1 {{a part cannot take 4 to 4}}
#empty = #llm.part<axis 0, [4, 4]>

// -----
// expected-error @+1 {{a part cannot take 0 to 1}}
#too_wide = #llm.part<axis 0, [0, 16777216, 0, 1]>

// -----
// expected-error @+1 {{none below 0}}
#negative = #llm.gathered<[0, -1]>

// -----
// expected-error @+1 {{needs a source together with at most 256 views}}
%0 = "llm.weight"() <{name = "v", source = "w"}> : () -> !llm.weight<f32, 4>

// -----
// expected-error @+1 {{llm.activations must be i8, f16, bf16 or f32}}
module attributes {llm.activations = f64} {}
