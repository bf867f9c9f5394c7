// A case for each rule of a kernel's ops. Attention and programs have files of their own.
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{needs a module with a kernel.target}}
kernel.func @no_target other threads(32) {
^bb0:
}

// -----

module attributes {kernel.target = #kernel.target<name = "gfx0", waveSize = 0, ldsBytes = 1024>} {
  // expected-error @+1 {{needs waves of 32 or 64, but gfx0 has 0}}
  kernel.func @no_lanes other threads(32) {
  ^bb0:
  }
}

// -----

!floats = !kernel.buffer<f32>
!strip = !kernel.strip<heads = 1, width = 64, threads = 8, run = 8>
!row = !kernel.tile<!strip, f32>
!halves = !kernel.tile<!strip, f16>
!wide = !kernel.tile<!kernel.strip<heads = 1, width = 1024, threads = 128, run = 8>, f32>
!matvec = !kernel.matvec<width = 16, firstGroup = 0, waves = 2, rows = 16>
!thin = !kernel.thin<width = 16, firstGroup = 0, waves = 2, tokenTiles = 1, step = 2>
!sums = !kernel.tile<!matvec, f32>
!bytes = !kernel.activations<element = i8, width = 64>
!matrix = !kernel.matrix<!llm.weight<q8_0, 16x64>>

module attributes {kernel.target = #kernel.target<name = "gfx942", waveSize = 64, ldsBytes = 1024>} {
  // expected-error @+1 {{has 32 threads, but gfx942 runs whole waves of 64, up to 1024}}
  kernel.func @half_a_wave other threads(32) {
  ^bb0:
  }

  // expected-error @+1 {{has 1088 threads}}
  kernel.func @too_many_threads other threads(1088) {
  ^bb0:
  }

  // 1024 bytes with 8 gaps, 32 scales and 64 sums.
  // expected-error @+1 {{needs 1536 bytes of LDS, but gfx942 has 1024}}
  kernel.func @too_much_lds linear threads(128) {
  ^bb0(%row: !wide):
    %0 = kernel.share_activations %row : (!wide) -> !kernel.activations<element = i8, width = 1024>
  }

  func.func @place_outside_a_kernel() {
    // expected-error @+1 {{must be inside a kernel}}
    %0 = kernel.place : () -> !strip
    return
  }

  kernel.func @matmul_with_no_rows linear threads(64) {
    // expected-error @+1 {{needs the number of rows for a matmul}}
    %0 = kernel.place
        : () -> !kernel.matmul<width = 16, firstGroup = 0, waves = 1, tiles = 1, tokenTiles = 1, step = 2>
  }

  kernel.func @layout_for_another_wave_size linear threads(64) {
    // expected-error @+1 {{lays out 2 waves in a kernel of 64 threads}}
    %0 = kernel.place : () -> !matvec
  }

  kernel.func @strip_of_some_waves other threads(256) {
    // expected-error @+1 {{a power of two within a wave, or the whole workgroup}}
    %0 = kernel.place : () -> !kernel.strip<heads = 1, width = 64, threads = 128, run = 8>
  }

  kernel.func @row_beyond_the_registers other threads(64) {
    // expected-error @+1 {{cannot hold a row of 8193 elements in registers; the limit is 8192}}
    %0 = kernel.place : () -> !kernel.strip<heads = 1, width = 8193, threads = 64, run = 8>
  }

  kernel.func @load_of_another_element other threads(64) {
  ^bb0(%strip: !strip, %buffer: !floats):
    // expected-error-re @+1 {{needs {{.*}}, f32>', but has {{.*}}, f16>'}}
    %0 = kernel.load %strip, %buffer : (!strip, !floats) -> !halves
  }

  kernel.func @broadcast_to_another_layout other threads(64) {
  ^bb0(%strip: !strip, %buffer: !floats):
    // expected-error @+1 {{but has '!kernel.tile<!kernel.matvec}}
    %0 = kernel.broadcast %strip, %buffer : (!strip, !floats) -> !sums
  }

  kernel.func @store_of_another_element other threads(64) {
  ^bb0(%tile: !halves, %buffer: !floats):
    // expected-error-re @+1 {{needs {{.*}}, f32>', but has {{.*}}, f16>'}}
    kernel.store %tile, %buffer : (!halves, !floats) -> ()
  }

  kernel.func @gather_of_halves other threads(64) {
  ^bb0(%strip: !strip, %buffer: !floats, %rows: !kernel.buffer<i32>):
    // expected-error-re @+1 {{needs {{.*}}, f32>', but has {{.*}}, f16>'}}
    %0 = kernel.gather %strip, %buffer, %rows : (!strip, !floats, !kernel.buffer<i32>) -> !halves
  }

  kernel.func @embed_of_halves other threads(64) {
  ^bb0(%strip: !strip, %table: !matrix, %rows: !kernel.token_rows):
    // expected-error-re @+1 {{needs {{.*}}, f32>', but has {{.*}}, f16>'}}
    %0 = kernel.embed %strip, %table, %rows : (!strip, !matrix, !kernel.token_rows) -> !halves
  }

  kernel.func @embed_from_a_vector other threads(64) {
  ^bb0(%strip: !strip, %table: !kernel.matrix<!llm.weight<f16, 64>>, %rows: !kernel.token_rows):
    // expected-error @+1 {{cannot read a row of '!llm.weight<f16, 64>' into}}
    %0 = kernel.embed %strip, %table, %rows
        : (!strip, !kernel.matrix<!llm.weight<f16, 64>>, !kernel.token_rows) -> !row
  }

  kernel.func @map_with_too_few_tiles other threads(64) {
  ^bb0(%row: !row):
    // expected-error @+1 {{needs a tile for each of its region's arguments}}
    %0 = kernel.map %row : (!row) -> !row {
    ^bb0(%a: f32, %b: f32):
      kernel.yield %a : f32
    }
  }

  kernel.func @map_across_layouts other threads(64) {
  ^bb0(%sums: !sums):
    // expected-error @+1 {{but has '!kernel.tile<!kernel.matvec}}
    %0 = kernel.map %sums : (!sums) -> !row {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    }
  }

  kernel.func @map_yields_another_type other threads(64) {
  ^bb0(%row: !row):
    // expected-error @+1 {{must end in a kernel.yield of 'f16'}}
    %0 = kernel.map %row : (!row) -> !halves {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    }
  }

  kernel.func @norm_in_an_epilogue linear threads(128) {
  ^bb0(%sums: !sums, %epsilon: f32):
    // expected-error @+1 {{needs a whole row or head, which only a strip holds}}
    %0 = kernel.rms_norm %sums, %sums, %epsilon : (!sums, !sums, f32) -> !sums
  }

  kernel.func @hadamard_of_no_power_of_two other threads(64) {
  ^bb0(%row: !row):
    // expected-error @+1 {{needs a power of two that divides 64}}
    %0 = kernel.hadamard %row {size = 0} : (!row) -> !row
  }

  kernel.func @hadamard_across_waves other threads(128) {
  ^bb0(%row: !wide):
    // expected-error @+1 {{of size 1024 does not fit the 512 consecutive elements}}
    %0 = kernel.hadamard %row {size = 1024} : (!wide) -> !wide
  }

  kernel.func @rope_across_waves other threads(128) {
  ^bb0(%row: !wide, %rows: !kernel.token_rows):
    // expected-error @+1 {{needs its head of 1024 elements in one wave}}
    %0 = kernel.rope %row, %row, %rows {dims = 2, distance = 1}
        : (!wide, !wide, !kernel.token_rows) -> !wide
  }

  kernel.func @activations_of_another_width other threads(128) {
  ^bb0(%row: !wide, %bytes: !bytes):
    // expected-error @+1 {{cannot round}}
    kernel.store_activations %row, %bytes : (!wide, !bytes) -> ()
  }

  kernel.func @block_across_workgroups linear threads(128) {
  ^bb0(%sums: !sums, %bytes: !kernel.activations<element = i8, width = 16>):
    // expected-error @+1 {{cannot round}}
    kernel.store_activations %sums, %bytes : (!sums, !kernel.activations<element = i8, width = 16>) -> ()
  }

  kernel.func @squares_of_a_plain_row other threads(64) {
  ^bb0(%row: !row, %bytes: !bytes):
    // expected-error @+1 {{needs a tile of squares for a normed row, and for no other}}
    kernel.store_activations %row, %bytes, %row : (!row, !bytes, !row) -> ()
  }

  kernel.func @matrix_unit_on_short_groups linear threads(128) {
  ^bb0(%layout: !thin, %bytes: !kernel.activations<element = i8, width = 64, group = 8>, %matrix: !matrix):
    // expected-error @+1 {{cannot read '!kernel.activations<element = i8, width = 64, group = 8>'}}
    %0 = kernel.product %layout, %bytes, %matrix
        : (!thin, !kernel.activations<element = i8, width = 64, group = 8>, !matrix) -> !kernel.tile<!thin, f32>
  }

  kernel.func @activations_of_f32 linear threads(64) {
  ^bb0(%row: !row):
    // expected-error @+1 {{needs activations of i8, f16 or bf16, but has 'f32'}}
    %0 = kernel.share_activations %row : (!row) -> !kernel.activations<element = f32, width = 64>
  }

  kernel.func @product_drops_a_result linear threads(128) {
  ^bb0(%layout: !matvec, %bytes: !bytes, %matrix: !matrix):
    // expected-error @+1 {{needs one result for each matrix}}
    %0 = kernel.product %layout, %bytes, %matrix, %matrix
        : (!matvec, !bytes, !matrix, !matrix) -> !sums
  }

  kernel.func @bytes_times_floats linear threads(128) {
  ^bb0(%layout: !matvec, %bytes: !bytes, %matrix: !kernel.matrix<!llm.weight<f16, 16x64>>):
    // expected-error @+1 {{by '!llm.weight<f16, 16x64>'}}
    %0 = kernel.product %layout, %bytes, %matrix
        : (!matvec, !bytes, !kernel.matrix<!llm.weight<f16, 16x64>>) -> !sums
  }

  kernel.func @product_of_another_width linear threads(128) {
  ^bb0(%layout: !matvec, %bytes: !bytes, %matrix: !kernel.matrix<!llm.weight<q8_0, 16x32>>):
    // expected-error @+1 {{by '!llm.weight<q8_0, 16x32>'}}
    %0 = kernel.product %layout, %bytes, %matrix
        : (!matvec, !bytes, !kernel.matrix<!llm.weight<q8_0, 16x32>>) -> !sums
  }

  kernel.func @product_in_another_layout linear threads(128) {
  ^bb0(%layout: !matvec, %bytes: !bytes, %matrix: !matrix):
    // expected-error @+1 {{but has '!kernel.tile<!kernel.strip}}
    %0 = kernel.product %layout, %bytes, %matrix : (!matvec, !bytes, !matrix) -> !row
  }

  kernel.func @parts_of_a_mat_vec linear threads(128) {
  ^bb0(%sums: !sums, %partials: !floats, %arrivals: !kernel.buffer<i32>):
    // expected-error @+1 {{needs a thin layout of at most 256 workgroups}}
    %0 = kernel.join_parts %partials, %arrivals, %sums
        : (!floats, !kernel.buffer<i32>, !sums) -> !sums
  }

  kernel.func @parts_drop_a_result linear threads(128) {
  ^bb0(%sums: !sums, %partials: !floats, %arrivals: !kernel.buffer<i32>):
    // expected-error @+1 {{needs tiles and results of one type}}
    %0 = kernel.join_parts %partials, %arrivals, %sums, %sums
        : (!floats, !kernel.buffer<i32>, !sums, !sums) -> !sums
  }

  kernel.func @append_of_other_heads other threads(64) {
  ^bb0(%row: !row, %pool: !kernel.pool<!llm.kv_cache<k = f16, v = f16, heads = 2, dim = 64>, 1>,
       %pages: !kernel.buffer<i32>, %rows: !kernel.token_rows):
    // expected-error @+1 {{cannot put}}
    kernel.append %row, %row, %pool, %pages, %rows
        : (!row, !row, !kernel.pool<!llm.kv_cache<k = f16, v = f16, heads = 2, dim = 64>, 1>,
           !kernel.buffer<i32>, !kernel.token_rows) -> ()
  }
}

// -----

// expected-error @+1 {{needs a shape with numbers from 1 to 1024}}
module attributes {a.b = #kernel.config<problem = "", shape = #kernel.scan_shape<columns = 0>>} {}

// -----

// expected-error @+1 {{needs activations as its input}}
module attributes {a.b = #kernel.config<problem = "", shape = #kernel.thin_shape<waves = 2, tokenTiles = 1, step = 2>, input = f32>} {}
