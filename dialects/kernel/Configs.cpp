// Verifies what `kernel-configure` decides.
#include "dialects/kernel/KernelDialect.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::kernel {

LogicalResult ConfigAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 StringRef /*problem*/, Attribute shape, Type input,
                                 Rounding /*rounding*/) {
  using Counts = SmallVector<int64_t>;
  Counts counts =
      TypeSwitch<Attribute, Counts>(shape)
          .Case([](MatVecShapeAttr s) { return Counts{s.getWaves(), s.getRows()}; })
          .Case([](ThinShapeAttr s) {
            return Counts{s.getWaves(), s.getTokenTiles(), s.getStep(), s.getParts()};
          })
          .Case([](MatMulShapeAttr s) {
            return Counts{s.getWaves(), s.getTiles(), s.getTokenTiles(), s.getStep(),
                          s.getSplits()};
          })
          .Case([](AttentionShapeAttr s) {
            return Counts{s.getQueryWaves(), s.getDimWaves(), s.getSplitPages(), s.getSplits()};
          })
          .Case([](RouterShapeAttr s) {
            return Counts{s.getTokens(), s.getExperts(), s.getTokenTiles()};
          })
          .Case([](ScanShapeAttr s) {
            return Counts{s.getColumns(), s.getChunkThreads() == 0 ? 1 : s.getChunkThreads()};
          })
          .Default(Counts{0});
  if (llvm::any_of(counts, [](int64_t count) { return count < 1 || count > maxThreads; }))
    return emitError() << "needs a shape with numbers from 1 to " << maxThreads;
  if (input && !isa<ActivationsType>(input))
    return emitError() << "needs activations as its input";
  return success();
}

} // namespace ingot::kernel
