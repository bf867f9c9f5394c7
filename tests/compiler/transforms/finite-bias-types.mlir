// In each type, -inf (or the lowest value, where there is no infinity) becomes half the lowest.
// The lowest are -3.40e38, -3.39e38, -65504, -448, -240, -57344 and -57344.
//
// DEFINE: %{type} =
// DEFINE: %{lowest} =
// DEFINE: %{hidden} =
// DEFINE: %{check} = sed -e s/ELEMENT/%{type}/g -e s/LOWEST/%{lowest}/ %s \
// DEFINE:   | %{opt} --llm-finite-bias --canonicalize --llm-verify-finite-bias \
// DEFINE:   | FileCheck %s -DTYPE=%{type} -DHIDDEN=%{hidden}
//
// REDEFINE: %{type} = f32
// REDEFINE: %{lowest} = 0xFF800000
// REDEFINE: %{hidden} = -1.70141173E+38
// RUN: %{check}
//
// REDEFINE: %{type} = bf16
// REDEFINE: %{lowest} = 0xFF80
// REDEFINE: %{hidden} = -1.694770e+38
// RUN: %{check}
//
// REDEFINE: %{type} = f16
// REDEFINE: %{lowest} = 0xFC00
// REDEFINE: %{hidden} = -3.275200e+04
// RUN: %{check}
//
// REDEFINE: %{type} = f8E4M3FN
// REDEFINE: %{lowest} = -448.0
// REDEFINE: %{hidden} = -2.240000e+02
// RUN: %{check}
//
// REDEFINE: %{type} = f8E4M3FNUZ
// REDEFINE: %{lowest} = -240.0
// REDEFINE: %{hidden} = -1.200000e+02
// RUN: %{check}
//
// REDEFINE: %{type} = f8E5M2
// REDEFINE: %{lowest} = 0xFC
// REDEFINE: %{hidden} = -2.867200e+04
// RUN: %{check}
//
// REDEFINE: %{type} = f8E5M2FNUZ
// REDEFINE: %{lowest} = -57344.0
// REDEFINE: %{hidden} = -2.867200e+04
// RUN: %{check}

!heads = tensor<?x2x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>
!bias = tensor<?x64xELEMENT>

func.func @select(%q: !heads, %kv: !kv, %batch: !llm.batch, %padding: tensor<?x64xi1>) -> !heads {
  %bias = llm.elementwise %padding : (tensor<?x64xi1>) -> !bias {
  ^bb0(%hide: i1):
    // CHECK: %[[STORED:.*]] = arith.constant [[HIDDEN]] : [[TYPE]]
    // CHECK: arith.select %{{.*}}, %[[STORED]], %
    %lowest = arith.constant LOWEST : ELEMENT
    %zero = arith.constant 0.0 : ELEMENT
    %chosen = arith.select %hide, %lowest, %zero : ELEMENT
    llm.yield %chosen : ELEMENT
  }
  %0 = llm.attention %q, %kv, %batch after_cache mask(#llm.mask<full>) score(#llm.score<scale(1)>)
      bias(%bias : !bias) : !heads, !kv
  return %0 : !heads
}
