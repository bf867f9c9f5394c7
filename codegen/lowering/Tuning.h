// Chooses tile shapes for a target. Any choice here changes speed alone, never results' meaning.
#pragma once

#include "codegen/targets/Target.h"
#include "dialects/kernel/KernelDialect.h"

namespace ingot::kernel {

/// A mat-vec reads the weights once for each row. Up to this many rows it is still chosen over a
/// matmul, whose few large workgroups would leave most of the GPU idle.
inline constexpr int64_t maxMatVecRows = 4;
inline constexpr int64_t maxHeadSize = 512;

/// What a group of linear layers with one input looks like.
struct LinearProblem {
  ActivationsType activations;
  /// Outputs, summed over the segments.
  int64_t outputs;
  /// The most matrices that one workgroup multiplies.
  int64_t matricesPerSegment;
};

struct Tuning {
  mlir::MLIRContext *context;
  const Target &target;
  /// Smaller tiles, for when the usual ones spill registers.
  bool leanAttention = false;
  bool leanLinear = false;

  int64_t waveSize() const { return target.family.waveSize; }

  /// A strip that is a whole workgroup.
  StripType rowStrip(int64_t heads, int64_t width) const;
  /// A strip within a wave, of one run.
  StripType headStrip(int64_t heads, int64_t dim) const;
  StripType combineStrip(int64_t heads, int64_t dim) const;
  /// The workgroup for a grid of these strips.
  int64_t threadsFor(StripType strip) const;

  bool fitsMatVec(ActivationsType activations) const;
  MatVecType matVec(const LinearProblem &problem, int64_t width, int64_t firstGroup) const;
  MatMulType matMul(const LinearProblem &problem, int64_t width, int64_t firstGroup) const;

  AttentionShapeAttr prefillAttention(llm::CacheType cache) const;
  AttentionShapeAttr decodeAttention(llm::CacheType cache, int64_t queryHeads,
                                     int64_t contextLength) const;
};

} // namespace ingot::kernel
