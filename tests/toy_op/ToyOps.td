// A dialect that the product does not know, with a stateful op and the device op that runs it.
include "dialects/kernel/KernelBase.td"
include "dialects/llm/LlmBase.td"
include "dialects/llm/LlmInterfaces.td"

def Toy_Dialect : Dialect {
  let name = "toy";
  let cppNamespace = "::ingot::toy";
}

def Toy_RunningSumOp : Op<Toy_Dialect, "running_sum", [
    Pure, AllTypesMatch<["input", "result"]>, Llm_CoreOpInterface,
    Llm_StatefulOpInterface]> {
  let summary = "result[t] = input[t] + decay * result[t - 1], along each token's own sequence";
  let arguments = (ins Llm_Rows:$input, Llm_StoredType:$decay, Llm_BatchType:$batch,
                       OptionalAttr<Llm_StatePlacementAttr>:$placement);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $input `,` $decay `,` $batch attr-dict `:` type($input) `,` qualified(type($decay))
  }];
  let extraClassDeclaration = "int64_t getStateBytes();";
  let hasVerifier = 1;
}

def Toy_ScanOp : Kernel_DeviceOp<Toy_Dialect, "scan_sequence", "tests/toy_op/RunningSum.hip"> {
  let summary = "toy.running_sum for one sequence, with a thread for each of `width` columns";
  let arguments = (ins Kernel_Read<Kernel_BufferType>:$input, Kernel_Read<Kernel_BufferType>:$decay,
                       Kernel_Update<Kernel_BufferType>:$state,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Kernel_BufferType>:$starts,
                       Kernel_Write<Kernel_BufferType>:$output, I64Attr:$width, I64Attr:$slotBytes);
  let templateArguments = "::ingot::kernel::threadsOf(*this), getWidth(), getSlotBytes()";
  let headerText = "embedded[0].second";
}

def Toy_UnfinishedOp : Op<Toy_Dialect, "unfinished", [Pure, Llm_CoreOpInterface]> {
  let summary = "says how it fuses and nothing else, so that the other passes must refuse it";
  let arguments = (ins AnyType:$input);
  let results = (outs Llm_Rows:$result);
}
