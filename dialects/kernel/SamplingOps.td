// The types and ops of the `kernel` dialect that pick tokens from logits; see artifact/Sampling.h.
#ifndef INGOT_KERNEL_SAMPLING_OPS_TD
#define INGOT_KERNEL_SAMPLING_OPS_TD

def Kernel_DrawsType : Kernel_DeviceType<"Draws", "draws", "Sampling.h"> {
  let summary = "each draw's row, key and settings";
  let deviceName = "Draw";
}

def Kernel_AdjustmentsType : Kernel_DeviceType<"Adjustments", "adjustments", "Sampling.h"> {
  let summary = "the biases and penalties of all draws";
  let deviceName = "Adjustment";
}

def Kernel_SegmentsType : Kernel_DeviceType<"Segments", "segments", "Sampling.h"> {
  let summary = "a summary of each segment of each draw's row";
  let deviceName = "Segment";
}

def Kernel_PicksType : Kernel_DeviceType<"Picks", "picks", "Sampling.h"> {
  let summary = "each draw's token";
  let deviceName = "Pick";
}

// Both read the first `count` logits of rows that lie `width` apart.
def Kernel_ScanLogitsOp : Kernel_CallOp<"scan_logits", "Sampling.h"> {
  let summary = "adjusts the logits in place, and sums up one segment in each wave";
  let arguments = (ins Kernel_Write<Kernel_SegmentsType>:$segments,
                       Kernel_Update<Kernel_BufferType>:$logits,
                       Kernel_Read<Kernel_DrawsType>:$draws,
                       Kernel_Read<Kernel_AdjustmentsType>:$adjustments, I64Attr:$count,
                       I64Attr:$width);
  let templateArguments = "getCount(), getWidth(), threadsOf(*this)";
}

def Kernel_PickTokenOp : Kernel_CallOp<"pick_token", "Sampling.h", [Kernel_Synchronizes]> {
  let summary = "makes one draw in each workgroup";
  let arguments = (ins Kernel_Write<Kernel_PicksType>:$picks,
                       Kernel_Read<Kernel_BufferType>:$logits, Kernel_Read<Kernel_DrawsType>:$draws,
                       Kernel_Read<Kernel_SegmentsType>:$segments, I64Attr:$count, I64Attr:$width);
  let templateArguments = "getCount(), getWidth(), threadsOf(*this)";
  let extraClassDeclaration = [{
    /// The list of a row's segments is in LDS.
    static constexpr int64_t maxCount = 1 << 21;
  }];
}

#endif
