// Syntax, verifiers and sizes of the `llm` dialect's types.
#include "dialects/llm/LlmDialect.h"

#include <mlir/IR/DialectImplementation.h>

using namespace mlir;

namespace ingot::llm {

bool isBlockFormat(CacheFormat format) {
  return !llvm::is_contained({CacheFormat::F16, CacheFormat::BF16, CacheFormat::FP8}, format);
}

int64_t blockBytes(CacheFormat format) {
  switch (format) {
  case CacheFormat::F16:
  case CacheFormat::BF16:
    return 64;
  case CacheFormat::FP8:
    return 32;
  case CacheFormat::Q8_0:
    return 34;
  case CacheFormat::Q5_1:
    return 24;
  case CacheFormat::Q5_0:
    return 22;
  case CacheFormat::Q4_1:
    return 20;
  case CacheFormat::Q4_0:
  case CacheFormat::IQ4_NL:
    return 18;
  }
  llvm_unreachable("unknown cache format");
}

bool isTokenTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() < 2 || !tensor.isDynamicDim(0))
    return false;
  auto fits = [](int64_t size) { return size >= 1 && size <= maxWidth; };
  return llvm::all_of(tensor.getShape().drop_front(), fits) && fits(rowWidth(type)) &&
         (!tensor.getEncoding() || hasOutputRows(type));
}

bool hasOutputRows(Type type) {
  return isa_and_present<OutputsAttr>(cast<RankedTensorType>(type).getEncoding());
}

int64_t rowWidth(Type type) {
  return ShapedType::getNumElements(cast<RankedTensorType>(type).getShape().drop_front());
}

int64_t rowBytes(Type type) {
  return rowWidth(type) * llvm::divideCeil(cast<ShapedType>(type).getElementTypeBitWidth(), 8);
}

RankedTensorType withRowShape(Type type, ArrayRef<int64_t> shape) {
  SmallVector<int64_t> whole = {ShapedType::kDynamic};
  llvm::append_range(whole, shape);
  return RankedTensorType::Builder(cast<RankedTensorType>(type)).setShape(whole);
}

APFloat hiddenBias(FloatType type) {
  APFloat lowest = APFloat::getLargest(type.getFloatSemantics(), /*Negative=*/true);
  return scalbn(lowest, -1, APFloat::rmNearestTiesToEven);
}

bool StoredType::isQuantized() const { return ingot::isQuantized(getFormat()); }

int64_t StoredType::getBlockWeights() const { return blockWeights(getFormat()); }

Type StoredType::parse(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  SmallVector<int64_t> shape;
  if (parser.parseLess() || parser.parseKeyword(&name) || parser.parseComma() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false, /*withTrailingX=*/false) ||
      parser.parseGreater())
    return {};
  std::optional<WeightType> format = parseWeightType(name);
  if (!format) {
    parser.emitError(location) << "unknown weight format '" << name << "'";
    return {};
  }
  return parser.getChecked<StoredType>(location, parser.getContext(), *format, ArrayRef(shape));
}

void StoredType::print(AsmPrinter &printer) const {
  printer << '<' << nameOf(getFormat()) << ", ";
  printer.printDimensionList(getShape());
  printer << '>';
}

LogicalResult StoredType::verify(function_ref<InFlightDiagnostic()> emitError, WeightType format,
                                 ArrayRef<int64_t> shape) {
  if (shape.empty() || shape.size() > 3)
    return emitError() << "a weight has rank 1 to 3, but this has rank " << shape.size();
  if (llvm::any_of(shape, [](int64_t size) { return size < 1 || size > maxWidth; }))
    return emitError() << "each axis of a weight must have 1 to " << maxWidth << " elements";
  if (int64_t multiple = rowMultiple(format); shape.back() % multiple != 0)
    return emitError() << nameOf(format) << " has blocks of " << multiple << ", but a row has "
                       << shape.back() << " elements";
  return success();
}

int64_t CacheType::getPageBytes() const {
  // Heads are padded to the eight elements that one lane loads.
  return pageTokens * getHeads() * llvm::alignTo(getDim(), 8) *
         (blockBytes(getK()) + blockBytes(getV())) / blockElements;
}

LogicalResult CacheType::verify(function_ref<InFlightDiagnostic()> emitError, CacheFormat k,
                                CacheFormat v, int64_t heads, int64_t dim) {
  if (heads < 1 || dim < 1 || heads > maxWidth / dim)
    return emitError() << "a cache needs 1 to " << maxWidth << " elements for each token";
  for (CacheFormat format : {k, v})
    if (isBlockFormat(format) && dim % blockElements != 0)
      return emitError() << "cache format " << stringifyCacheFormat(format) << " has blocks of "
                         << blockElements << ", but the head size is " << dim
                         << "; use f16, bf16 or fp8";
  return success();
}

} // namespace ingot::llm
