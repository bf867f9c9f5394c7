// Verifies and builds the weights that are views of a model's tensor.
#include "dialects/llm/LlmDialect.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

using namespace mlir;

namespace ingot::llm {

/// Reading a row recurses through each.
constexpr size_t maxViews = 256;

LogicalResult PartAttr::verify(function_ref<InFlightDiagnostic()> emitError, int64_t axis,
                               ArrayRef<int64_t> ranges) {
  if (axis < 0 || ranges.empty() || ranges.size() % 2 != 0)
    return emitError() << "a part needs an axis, and an end for each begin";
  int64_t size = 0;
  for (size_t index = 0; index < ranges.size(); index += 2) {
    int64_t begin = ranges[index], end = ranges[index + 1];
    if (begin < 0 || end <= begin || end - begin > maxWidth - size)
      return emitError() << "a part cannot take " << begin << " to " << end;
    size += end - begin;
  }
  return success();
}

LogicalResult GatheredAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   ArrayRef<int32_t> order) {
  if (order.empty() || *llvm::min_element(order) < 0)
    return emitError() << "a view gathers at least one output, and none below 0";
  return success();
}

LogicalResult WeightOp::verify() {
  if (getSource().has_value() != getViews().has_value() ||
      (getViews() && getViews()->size() > maxViews))
    return emitOpError() << "needs a source together with at most " << maxViews << " views of it";
  return success();
}

static WeightOp addView(OpBuilder &builder, WeightOp weight, Attribute view, const Twine &suffix,
                        int64_t axis, int64_t size) {
  StoredType whole = weight.getType();
  SmallVector<int64_t> shape(whole.getShape());
  shape[axis] = size;
  // A vector may be cut inside a block.
  WeightType format =
      shape.size() == 1 && whole.isQuantized() ? WeightType::F32 : whole.getFormat();
  SmallVector<Attribute> views;
  if (weight.getViews())
    llvm::append_range(views, weight.getViewsAttr());
  views.push_back(view);
  return WeightOp::create(builder, weight.getLoc(),
                          StoredType::get(builder.getContext(), format, shape),
                          builder.getStringAttr(weight.getName() + suffix),
                          builder.getStringAttr(weight.getSource().value_or(weight.getName())),
                          builder.getArrayAttr(views));
}

/// Its name is such as "w[:,0:128+256:384]".
WeightOp WeightOp::withView(OpBuilder &builder, PartAttr part) {
  std::string suffix = "[";
  for (int64_t axis = 0; axis < part.getAxis(); ++axis)
    suffix += ":,";
  int64_t size = 0;
  ArrayRef<int64_t> ranges = part.getRanges();
  for (size_t index = 0; index < ranges.size(); index += 2) {
    suffix += (index == 0 ? "" : "+") + llvm::itostr(ranges[index]) + ":" +
              llvm::itostr(ranges[index + 1]);
    size += ranges[index + 1] - ranges[index];
  }
  return addView(builder, *this, part, suffix + "]", part.getAxis(), size);
}

/// Its name ends in a hash of the order.
WeightOp WeightOp::withView(OpBuilder &builder, GatheredAttr gathered) {
  ArrayRef<int32_t> order = gathered.getOrder();
  uint64_t hash = llvm::xxh3_64bits(
      StringRef(reinterpret_cast<const char *>(order.data()), order.size() * sizeof(int32_t)));
  return addView(builder, *this, gathered, ".sorted." + llvm::utohexstr(hash, /*LowerCase=*/true),
                 0, std::ssize(order));
}

} // namespace ingot::llm
