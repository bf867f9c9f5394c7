// The op that llm.gather_columns lowers to.
#ifndef INGOT_KERNEL_GATHER_OPS_TD
#define INGOT_KERNEL_GATHER_OPS_TD

def Kernel_GatherColumnsOp : Kernel_CallOp<"gather_columns", "GatherColumns.h"> {
  let summary = "the elements that `columns` names of the strip's row, in a tensor of `width`";
  let arguments = (ins Kernel_TileType:$columns, Kernel_Read<Kernel_BufferType>:$buffer,
                       I64Attr:$width);
  let results = (outs Kernel_TileType:$result);
  let templateArguments = "getWidth()";
}

#endif
