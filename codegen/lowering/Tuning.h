// Chooses tile shapes for a target. Any choice here changes speed alone, never results' meaning.
#pragma once

#include "codegen/targets/Target.h"
#include "dialects/kernel/KernelDialect.h"

namespace ingot::kernel {

/// Up to this many rows take a thin matmul. The few workgroups of a large one would leave most of
/// the GPU idle.
inline constexpr int64_t maxThinRows = 64;
inline constexpr int64_t maxHeadSize = 512;

/// What a group of linear layers with one input looks like.
struct LinearProblem {
  ActivationsType activations;
  /// Outputs, summed over the segments.
  int64_t outputs;
  /// The most matrices that one workgroup multiplies.
  int64_t matricesPerSegment;
  llvm::SmallVector<WeightType> formats;
  /// Whether each workgroup of a mat-vec computes and rounds the input itself.
  bool roundsInput = true;
  /// The tokens that a matmul is tuned for.
  int64_t usualTokens = 512;
};

struct Tuning {
  mlir::MLIRContext *context;
  const Target &target;
  /// Smaller tiles, for when the usual ones spill registers.
  bool leanAttention = false;
  bool leanLinear = false;
  /// Whether attention multiplies K's codes as int8 or fp8. This one does change results.
  bool byteScores = false;

  int64_t waveSize() const { return target.family.waveSize; }

  /// A strip that is a whole workgroup.
  StripType rowStrip(int64_t heads, int64_t width) const;
  /// A strip within a wave, of one run.
  StripType headStrip(int64_t heads, int64_t dim) const;
  StripType combineStrip(int64_t heads, int64_t dim) const;
  /// The workgroup for a grid of these strips.
  int64_t threadsFor(StripType strip) const;

  bool fitsMatVec(ActivationsType activations) const;
  /// Whether repeating the rounding in every workgroup costs less than a launch for it.
  bool roundsInMatVec(LinearProblem problem) const;
  ThinType thin(const LinearProblem &problem, int64_t width, int64_t firstGroup) const;
  MatVecType matVec(const LinearProblem &problem, int64_t width, int64_t firstGroup) const;
  MatMulType matMul(const LinearProblem &problem, int64_t width, int64_t firstGroup) const;

  AttentionShapeAttr prefillAttention(llm::CacheType cache) const;
  AttentionShapeAttr decodeAttention(llm::CacheType cache, int64_t queryHeads,
                                     int64_t contextLength) const;
};

} // namespace ingot::kernel
