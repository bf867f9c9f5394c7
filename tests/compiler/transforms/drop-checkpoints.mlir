// RUN: %{opt} %s --llm-drop-checkpoints | FileCheck %s --implicit-check-not=llm.checkpoint

!rows = tensor<?x4xf32>

// CHECK: llm.checkpoint {{.*}}"unread"
func.func @a_checkpoint_stays_if_nothing_else_reads_its_value(%x: !rows) -> !rows {
  %0 = llm.rms_norm %x epsilon(0.5) : !rows
  llm.checkpoint %0 "read" : !rows
  %1 = llm.rms_norm %0 epsilon(0.5) : !rows
  llm.checkpoint %1 "unread" : !rows
  return %0 : !rows
}
