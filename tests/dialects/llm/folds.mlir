// RUN: %{opt} %s --canonicalize --cse | FileCheck %s

!rows = tensor<?x64xf32>
!heads = tensor<?x2x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>

// CHECK-LABEL: @reshape_and_back
// CHECK-NEXT: return %arg0
func.func @reshape_and_back(%x: !rows) -> !rows {
  %0 = llm.reshape %x : !rows -> !heads
  %1 = llm.reshape %0 : !heads -> !rows
  return %1 : !rows
}

// CHECK-LABEL: @two_reshapes_become_one
// CHECK-NEXT: llm.reshape %arg0 : tensor<?x64xf32> -> tensor<?x4x16xf32>
// CHECK-NEXT: return
func.func @two_reshapes_become_one(%x: !rows) -> tensor<?x4x16xf32> {
  %0 = llm.reshape %x : !rows -> !heads
  %1 = llm.reshape %0 : !heads -> tensor<?x4x16xf32>
  return %1 : tensor<?x4x16xf32>
}

// CHECK-LABEL: @caches_of_one_type_stay_apart
// CHECK-COUNT-2: llm.cache
func.func @caches_of_one_type_stay_apart(%x: !heads, %batch: !llm.batch) -> (!kv, !kv) {
  %first = llm.cache : !kv
  %second = llm.cache : !kv
  %0 = llm.append %first, %x, %x, %batch : !kv, !heads
  %1 = llm.append %second, %x, %x, %batch : !kv, !heads
  return %0, %1 : !kv, !kv
}

// CHECK-LABEL: @checkpoint_stays_and_unread_cache_goes
// CHECK-NEXT: llm.checkpoint
// CHECK-NEXT: return
func.func @checkpoint_stays_and_unread_cache_goes(%x: !rows, %k: !heads, %batch: !llm.batch) {
  %kv = llm.cache : !kv
  %0 = llm.append %kv, %k, %k, %batch : !kv, !heads
  llm.checkpoint %x "x" : !rows
  return
}
