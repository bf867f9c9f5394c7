// RUN: ingot-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{has the dimension 2 * tokens, which is no symbol}}
kernel.entry_point "product" dimensions(2 * "tokens") {
^bb0:
}

// -----

kernel.entry_point "steps" dimensions("tokens", "outputs") {
  // expected-error @+1 {{has a shape, so it must be a !kernel.buffer}}
  %shaped = kernel.input "rows" bytes(24) shape(1) : !kernel.token_rows
}

// -----

kernel.entry_point "steps" dimensions("tokens", "outputs") {
  // expected-error @+1 {{has the limit "heads", which is no integer bound on a dimension}}
  kernel.variant "unknown_dimension" limits {heads = 4} {
  ^bb0:
  }
}

// -----

kernel.entry_point "steps" dimensions("tokens", "outputs") {
  // expected-error @+1 {{has the limit "tokens", which is no integer bound on a dimension}}
  kernel.variant "limit_that_is_no_integer" limits {tokens = "few"} {
  ^bb0:
  }
}

// -----

kernel.entry_point "steps" dimensions("tokens", "outputs") {
  kernel.variant "flat_grid" limits {} {
    %rows = kernel.size("tokens")
    // expected-error @+1 {{needs a grid of x, y and z}}
    kernel.launch @kernel grid("tokens") (%rows) : i32
  }
}

// -----

kernel.entry_point "steps" dimensions("tokens", "outputs") {
  kernel.variant "unbounded_y" limits {outputs = 4} {
    %rows = kernel.size("tokens")
    // expected-error @+1 {{may launch more than 65535 workgroups in y or z}}
    kernel.launch @kernel grid(1, "tokens", 1) (%rows) : i32
  }
}

// -----

kernel.entry_point "steps" dimensions("tokens", "outputs") {
  kernel.variant "z_past_the_limit" limits {tokens = 4} {
    %rows = kernel.size("tokens")
    // expected-error @+1 {{may launch more than 65535 workgroups in y or z}}
    kernel.launch @kernel grid(1, 1, floordiv(32768 * "tokens" + 1, 2)) (%rows) : i32
  }
}

// -----

kernel.entry_point "steps" dimensions() {
  kernel.variant "view_of_a_view" limits {} {
    %weight = kernel.weight "w" : !kernel.buffer<f32>
    %rest = kernel.view %weight at(4) : !kernel.buffer<f32> -> !kernel.buffer<f32>
    // expected-error @+1 {{needs an input or an output, or a weight}}
    %part = kernel.view %rest at(4) : !kernel.buffer<f32> -> !kernel.buffer<f32>
  }
}

// -----

// expected-error @+1 {{expects parent op 'kernel.variant'}}
%rows = kernel.size("tokens")

// -----

kernel.entry_point "steps" dimensions("tokens") {
  kernel.variant "missing_kernel" limits {} {
    %rows = kernel.size("tokens")
    // expected-error @+1 {{names @kernel, which is no kernel}}
    kernel.launch @kernel grid("tokens", 1, 1) (%rows) : i32
  }
}

// -----

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @kernel other threads(32) {
  ^bb0(%buffer: !kernel.buffer<f32>):
  }
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "other_arguments" limits {} {
      %rows = kernel.size("tokens")
      // expected-error @+1 {{has other arguments than @kernel takes}}
      kernel.launch @kernel grid("tokens", 1, 1) (%rows) : i32
    }
  }
}
