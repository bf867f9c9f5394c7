// The module is valid. Each run breaks one rule of kernel.tensor_source.
// RUN: ingot-opt %s
// DEFINE: %{rejects} = %s | not ingot-opt 2>&1 | FileCheck %s --check-prefix

// RUN: sed 's/splits = 1/splits = 2/' %{rejects} SPLITS
// RUN: sed 's/sharedTile = true/&, byteScores = true/' %{rejects} SPLITS
// SPLITS: error: {{.*}}has neither splits nor byte scores

// RUN: sed 's/yield %%key : f32/yield %%size : i32/' %{rejects} KEYS
// KEYS: error: {{.*}}needs a `keys` region of type

// RUN: sed 's/yield %%counted : i32/yield %%key : f32/' %{rejects} COUNT
// COUNT: error: {{.*}}needs a `key_count` region of type

// RUN: sed 's/yield %%result : f32/yield/' %{rejects} EPILOGUE
// EPILOGUE: error: {{.*}}needs a `epilogue` region of type

#shape = #kernel.attention_shape<queryWaves = 1, dimWaves = 1, keySlice = 32, valueSlice = 16,
                                 splits = 1, sharedTile = true>
!source = !kernel.attention_source<#shape, f32>
!floats = !kernel.buffer<f32>
!ints = !kernel.buffer<i32>

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @plain attention threads(32) {
  ^bb0(%output: !floats, %faults: !ints, %size: i32, %number: f32, %key: f32):
    %source = kernel.tensor_source %output, %size, %size, %size, %size, %number, %faults, %size
        {headsPerKeyHead = 2} : (!floats, i32, i32, i32, i32, f32, !ints, i32) -> !source
    queries {
    ^bb0(%sequence: i32, %head: i32, %row: i32, %column: i32):
      kernel.yield %number : f32
    } keys {
    ^bb0(%sequence: i32, %head: i32, %row: i32, %column: i32):
      kernel.yield %key : f32
    } values {
    ^bb0(%sequence: i32, %head: i32, %row: i32, %column: i32):
      kernel.yield %number : f32
    } key_count {
    ^bb0(%counted: i32):
      kernel.yield %counted : i32
    } first_position {
    ^bb0(%sequence: i32):
      kernel.yield %size : i32
    } epilogue {
    ^bb0(%sequence: i32, %head: i32, %row: i32, %column: i32, %result: f32):
      kernel.yield %result : f32
    }
  }
}
