// The verifier alone rejects an added -inf, which the pass would have replaced.
// RUN: sed -e s/OPERATION/addf/ -e s/VALUE/0xFF800000/ %s \
// RUN:   | not ingot-opt --llm-verify-finite-bias 2>&1 | FileCheck %s -DUSER=addf

// The pass cannot mend a multiplied -inf (0 * -inf is NaN), +inf or NaN.
// DEFINE: %{mend} = not ingot-opt --llm-finite-bias --llm-verify-finite-bias 2>&1
// RUN: sed -e s/OPERATION/mulf/ -e s/VALUE/0xFF800000/ %s | %{mend} | FileCheck %s -DUSER=mulf
// RUN: sed -e s/OPERATION/addf/ -e s/VALUE/0x7F800000/ %s | %{mend} | FileCheck %s -DUSER=addf
// RUN: sed -e s/OPERATION/addf/ -e s/VALUE/0x7FC00000/ %s | %{mend} | FileCheck %s -DUSER=addf

!rows = tensor<?x64xf32>
!heads = tensor<?x2x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>

func.func @attend(%q: !heads, %kv: !kv, %batch: !llm.batch, %x: !rows) -> !heads {
  %bias = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    // CHECK: :[[@LINE+1]]:{{.*}} not finite reaches an attention bias through arith.[[USER]]
    %constant = arith.constant VALUE : f32
    %0 = arith.OPERATION %a, %constant : f32
    llm.yield %0 : f32
  }
  %0 = llm.attention %q, %kv, %batch after_cache mask(#llm.mask<full>) score(#llm.score<scale(1)>)
      bias(%bias : !rows) : !heads, !kv
  return %0 : !heads
}
