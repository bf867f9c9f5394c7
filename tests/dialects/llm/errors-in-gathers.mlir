// A case for each rule of llm.gather_columns.
// RUN: ingot-opt %s --verify-diagnostics

!rows = tensor<?x4xf32>

func.func @column_past_the_row(%x: !rows) {
  // expected-error @+1 {{takes column 4 of a row of 4}}
  %0 = llm.gather_columns %x [0, 1, 2, 4] : !rows -> !rows
  return
}

func.func @negative_column(%x: !rows) {
  // expected-error @+1 {{takes column -1 of a row of 4}}
  %0 = llm.gather_columns %x [0, 1, 2, -1] : !rows -> !rows
  return
}

func.func @wrong_width(%x: !rows) {
  // expected-error @+1 {{gives 'tensor<?x2xf32>', not 'tensor<?x4xf32>'}}
  %0 = llm.gather_columns %x [3, 3] : !rows -> !rows
  return
}
