// RUN: ingot-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{has the limit "heads", which is no integer bound on a dimension}}
kernel.program @unknown_dimension limits {heads = 4} {
^bb0:
}

// expected-error @+1 {{has the limit "tokens", which is no integer bound on a dimension}}
kernel.program @limit_that_is_no_integer limits {tokens = "few"} {
^bb0:
}

kernel.program @flat_grid limits {} {
  %rows = kernel.dim tokens
  // expected-error @+1 {{needs a grid from (tokens, sequences, outputs) to (x, y, z)}}
  kernel.launch @kernel grid(affine_map<()[t, s, o] -> (t)>) (%rows) : i32
}

kernel.program @unbounded_y limits {outputs = 4} {
  %rows = kernel.dim tokens
  // expected-error @+1 {{may launch more than 65535 workgroups in y or z}}
  kernel.launch @kernel grid(affine_map<()[t, s, o] -> (1, t, 1)>) (%rows) : i32
}

kernel.program @z_past_the_limit limits {tokens = 4} {
  %rows = kernel.dim tokens
  // expected-error @+1 {{may launch more than 65535 workgroups in y or z}}
  kernel.launch @kernel grid(affine_map<()[t, s, o] -> (1, 1, t * 16384)>) (%rows) : i32
}

// -----

// expected-error @+1 {{expects parent op 'kernel.program'}}
%rows = kernel.dim tokens

// -----

kernel.program @missing_kernel limits {} {
  %rows = kernel.dim tokens
  // expected-error @+1 {{names @kernel, which is no kernel}}
  kernel.launch @kernel grid(affine_map<()[t, s, o] -> (t, 1, 1)>) (%rows) : i32
}

// -----

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @kernel other threads(32) {
  ^bb0(%buffer: !kernel.buffer<f32>):
  }
  kernel.program @other_arguments limits {} {
    %rows = kernel.dim tokens
    // expected-error @+1 {{has other arguments than @kernel takes}}
    kernel.launch @kernel grid(affine_map<()[t, s, o] -> (t, 1, 1)>) (%rows) : i32
  }
}
