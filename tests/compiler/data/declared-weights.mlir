// Weights that the model's data cannot give. The pass is any that reads weights.
// RUN: %{tensors} %t.safetensors w:4x64:1 stack:2x4x64:1
// RUN: ingot-opt %s --weights %t.safetensors --llm-lift-small-heads --split-input-file \
// RUN:   --verify-diagnostics

// expected-error @+1 {{has no axis 2}}
%0 = llm.weight "v" from "w" [#llm.part<axis 2, [0, 4]>] : !llm.weight<f32, 4x64>

// -----
// expected-error @+1 {{has 4 along axis 0, but a part takes 2 to 6}}
%0 = llm.weight "v" from "w" [#llm.part<axis 0, [2, 6]>] : !llm.weight<f32, 4x64>

// -----
// expected-error @+1 {{has blocks of 32, but a part cuts out 16 to 48}}
%0 = llm.weight "v" from "w" [#llm.part<axis 1, [16, 48]>] : !llm.weight<q8_0, 4x32>

// -----
// expected-error @+1 {{is 2x64, but the module declares 4x64}}
%0 = llm.weight "v" from "w" [#llm.part<axis 0, [0, 2]>] : !llm.weight<f32, 4x64>

// -----
// expected-error @+1 {{has 2 outputs, but a view gathers output 3}}
%0 = llm.weight "v" from "w" [#llm.part<axis 0, [0, 2]>, #llm.gathered<[3]>] : !llm.weight<f32, 1x64>

// -----
// expected-error @+1 {{is no vector or matrix}}
%0 = llm.weight "v" from "stack" [#llm.gathered<[1, 0]>] : !llm.weight<f32, 2x4x64>

// -----
// expected-error @+1 {{is f32, and cannot be converted to q5_0}}
%0 = llm.weight "w" : !llm.weight<q5_0, 4x64>

// -----
%0 = llm.weight "w" : !llm.weight<f32, 4x64>
// expected-error @+1 {{the weight 'w' is declared with two types or views}}
%1 = llm.weight "w" from "w" [#llm.gathered<[3, 2, 1, 0]>] : !llm.weight<f32, 4x64>
