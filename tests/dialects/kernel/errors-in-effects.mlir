// RUN: ingot-opt %s --split-input-file --verify-diagnostics

!floats = !kernel.buffer<f32>
module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @copy other threads(32) {
  ^bb0(%rows: i32, %from: !floats, %to: !floats):
    kernel.each_row(%rows) {sizes = array<i64: 1, 32>} : (i32) -> () {
    ^bb0(%row: i32):
      %value = kernel.read(%from, %row) : (!floats, i32) -> f32
      kernel.write(%to, %row, %value) : (!floats, i32, f32) -> ()
      kernel.yield
    }
  }
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "launch_writes_a_weight" limits {} {
      %rows = kernel.size("tokens")
      %weight = kernel.weight "norm" : !floats
      // expected-error @+1 {{of @copy writes operand #2, which is a weight}}
      kernel.launch @copy grid("tokens", 1, 1) (%rows, %weight, %weight) : i32, !floats, !floats
    }
  }
}

// -----

!floats = !kernel.buffer<f32>
module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @copy other threads(32) {
  ^bb0(%rows: i32, %from: !floats, %to: !floats):
    kernel.each_row(%rows) {sizes = array<i64: 1, 32>} : (i32) -> () {
    ^bb0(%row: i32):
      %value = kernel.read(%from, %row) : (!floats, i32) -> f32
      kernel.write(%to, %row, %value) : (!floats, i32, f32) -> ()
      kernel.yield
    }
  }
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "writer_comes_too_late" limits {} {
      %rows = kernel.size("tokens")
      %weight = kernel.weight "norm" : !floats
      %first = kernel.scratch bytes(4 * "tokens") : !floats
      %second = kernel.scratch bytes(4 * "tokens") : !floats
      // expected-error @+1 {{of @copy reads operand #1, which is scratch memory that no earlier step writes}}
      kernel.launch @copy grid("tokens", 1, 1) (%rows, %first, %second) : i32, !floats, !floats
      kernel.launch @copy grid("tokens", 1, 1) (%rows, %weight, %first) : i32, !floats, !floats
    }
  }
}

// -----

!floats = !kernel.buffer<f32>
module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @copy other threads(32) {
  ^bb0(%rows: i32, %from: !floats, %to: !floats):
    kernel.each_row(%rows) {sizes = array<i64: 1, 32>} : (i32) -> () {
    ^bb0(%row: i32):
      %value = kernel.read(%from, %row) : (!floats, i32) -> f32
      kernel.write(%to, %row, %value) : (!floats, i32, f32) -> ()
      kernel.yield
    }
  }
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "launch_is_its_own_writer" limits {} {
      %rows = kernel.size("tokens")
      %only = kernel.scratch bytes(4 * "tokens") : !floats
      // expected-error @+1 {{of @copy reads operand #1, which is scratch memory that no earlier step writes}}
      kernel.launch @copy grid("tokens", 1, 1) (%rows, %only, %only) : i32, !floats, !floats
    }
  }
}

// -----

!floats = !kernel.buffer<f32>
module {
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "receive_into_a_table" limits {} {
      %table = kernel.table "ones"(array<f32: 1.0>) : !kernel.buffer<f32>
      // expected-error @+1 {{writes operand #0, which is a weight}}
      kernel.transfer receive bytes(4) %table : !floats
    }
  }
}

// -----

!floats = !kernel.buffer<f32>
module {
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "send_of_nothing" limits {} {
      %unwritten = kernel.scratch bytes(4 * "tokens") : !floats
      // expected-error @+1 {{reads operand #0, which is scratch memory that no earlier step writes}}
      kernel.transfer send bytes(4) %unwritten : !floats
    }
  }
}

// -----

!floats = !kernel.buffer<f32>
module {
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "checkpoint_of_nothing" limits {} {
      %unwritten = kernel.scratch bytes(4 * "tokens") : !floats
      // expected-error @+1 {{reads operand #0, which is scratch memory that no earlier step writes}}
      kernel.checkpoint "layer" %unwritten width(1) : !kernel.buffer<f32>
    }
  }
}
