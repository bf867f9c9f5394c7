// RUN: %{opt} %s | %{opt} | FileCheck %s

// CHECK-LABEL: func private @polynomials_have_a_normal_form
// CHECK-SAME: !graph.tensor<["a" + 2 * "a" * "b" + 3, 0], f32>
func.func private @polynomials_have_a_normal_form(
    !graph.tensor<[1 + "b" * "a" + "a" + "a" * "b" + 2, "a" + -1 * "a"], f32>)

// CHECK-LABEL: func private @exact_quotients
// CHECK-SAME: !graph.tensor<[3 * "b", "a" + 1, floordiv("a", 2)], f32>
func.func private @exact_quotients(!graph.tensor<[
    floordiv(6 * "a" * "b", 2 * "a"), floordiv(4 * "a" + 7, 4), floordiv("a", 2)], f32>)

// CHECK-LABEL: func private @proved_comparisons
// CHECK-SAME: !graph.tensor<["a", "a", 5, min(512, "a"), symbol("b", 1)], f32>
func.func private @proved_comparisons(!graph.tensor<[
    max("a", 0), max("a", min("a", 512)), select("a", 5, 6), min("a", 512),
    max(symbol("b", 1), 1)], f32>)
