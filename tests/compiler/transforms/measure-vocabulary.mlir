// RUN: %{opt} %s --llm-measure-vocabulary | FileCheck %s

// A token must have a row in every table.
// CHECK: llm.logit_count = 12 : i64, llm.vocabulary_size = 9 : i64
func.func @decoder(%batch: !llm.batch) -> tensor<?x12xf32> {
  %short = llm.weight "short" : !llm.weight<f32, 9x4>
  %long = llm.weight "long" : !llm.weight<f32, 10x12>
  %0 = llm.embedding %short, %batch : !llm.weight<f32, 9x4> -> tensor<?x4xf32>
  %1 = llm.embedding %long, %batch : !llm.weight<f32, 10x12> -> tensor<?x12xf32>
  return %1 : tensor<?x12xf32>
}
