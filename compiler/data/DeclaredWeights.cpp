#include "compiler/data/DeclaredWeights.h"

#include "compiler/data/ModelData.h"
#include "compiler/description/TensorViews.h"

using namespace mlir;

namespace ingot {
namespace {

// These errors follow the tensor's name.

Result<Tensor> takePart(const Tensor &tensor, llm::PartAttr part) {
  auto axis = static_cast<size_t>(part.getAxis());
  if (axis >= tensor.shape.size())
    return fail("has no axis {}", axis);
  ArrayRef<int64_t> ranges = part.getRanges();
  int64_t size = tensor.shape[axis];
  int64_t block = axis > 0 && axis + 1 == tensor.shape.size() ? blockWeights(tensor.type) : 1;
  for (size_t index = 0; index < ranges.size(); index += 2) {
    int64_t begin = ranges[index], end = ranges[index + 1];
    if (end > size)
      return fail("has {} along axis {}, but a part takes {} to {}", size, axis, begin, end);
    if (begin % block != 0 || (end % block != 0 && (end != size || index + 2 != ranges.size())))
      return fail("has blocks of {}, but a part cuts out {} to {}", block, begin, end);
  }
  return selectRanges(tensor, axis, ranges.vec());
}

Result<Tensor> gatherOutputs(const Tensor &tensor, ArrayRef<int32_t> order) {
  if (tensor.shape.empty() || tensor.shape.size() > 2)
    return fail("is no vector or matrix, so its outputs cannot be gathered");
  if (int32_t last = *llvm::max_element(order); last >= tensor.shape.front())
    return fail("has {} outputs, but a view gathers output {}", tensor.shape.front(), last);
  return selectOutputs(tensor, std::ssize(order), [order](int64_t at) { return order[at]; });
}

Result<Tensor> asDeclared(Tensor tensor, llm::WeightOp op) {
  WeightType type = op.getType().getFormat();
  auto misfit = [&] {
    return fail("is {}, but the module declares {}", fmt::join(tensor.shape, "x"),
                fmt::join(op.getType().getShape(), "x"));
  };
  if (tensor.columns() % rowMultiple(type) != 0)
    return misfit();
  if (type != tensor.type && !isEncodable(type))
    return fail("is {}, and cannot be converted to {}", nameOf(tensor.type), nameOf(type));
  tensor = convert(std::move(tensor), type);
  for (Attribute view : op.getViews() ? op.getViewsAttr().getValue() : ArrayRef<Attribute>()) {
    auto part = dyn_cast<llm::PartAttr>(view);
    INGOT_ASSIGN(tensor, part ? takePart(tensor, part)
                              : gatherOutputs(tensor, cast<llm::GatheredAttr>(view).getOrder()));
  }
  if (ArrayRef(tensor.shape) != op.getType().getShape())
    return misfit();
  return tensor;
}

Result<Tensor> readWeight(const ModelData &data, llm::WeightOp op) {
  std::string name = op.getSource().value_or(op.getName()).str();
  if (data.source.empty())
    return fail("the module has no llm.source attribute; name its weights with --weights");
  auto found = data.weights.find(name);
  if (found == data.weights.end())
    return fail("{} has no tensor '{}'", data.source.string(), name);
  Result<Tensor> tensor = asDeclared(found->second, op);
  if (!tensor)
    return fail("the tensor '{}' of {} {}", name, data.source.string(), tensor.error().message);
  return tensor;
}

} // namespace

LogicalResult addDeclaredWeights(ModuleOp module, Weights &declared) {
  FailureOr<ModelData *> data = ModelData::open(module);
  if (failed(data))
    return failure();
  DenseMap<StringAttr, llm::WeightOp> firsts;
  WalkResult walk = module.walk([&](llm::WeightOp op) -> WalkResult {
    auto [first, isNew] = firsts.try_emplace(op.getNameAttr(), op);
    if (first->second.getType() != op.getType() ||
        first->second.getProperties() != op.getProperties())
      return emitError(op.getLoc())
             << "the weight '" << op.getName() << "' is declared with two types or views";
    if (!isNew)
      return WalkResult::advance();
    Result<Tensor> tensor = readWeight(**data, op);
    if (!tensor)
      return emitError(op.getLoc(), tensor.error().message);
    declared.emplace(op.getName().str(), std::move(*tensor));
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

} // namespace ingot
