#include "compiler/models/ModelBuilder.h"

#include "compiler/models/LayerBuilder.h"
#include "support/weights/InputOrder.h"

#include <fmt/format.h>
#include <mlir/IR/Verifier.h>

using namespace mlir;

namespace ingot {
namespace {

constexpr const char *embeddingTensor = "token_embd.weight";

/// The dialect's types cannot even be made from sizes that fail this.
Status checkSizes(const ModelDescription &model, const ModelOptions &options) {
  const Hyperparameters &sizes = model.hyperparameters;
  int64_t context = options.contextLength.value_or(sizes.contextLength);
  if (context < 1 || context > llm::maxPosition)
    return fail("the context length (-c) is {}, expected 1 to {}", context, llm::maxPosition);
  for (const LayerSettings &layer : sizes.layers) {
    if (layer.heads * layer.headSize > llm::maxWidth)
      return fail("{}: {} heads of size {} are too wide; the limit is {} elements",
                  model.path.string(), layer.heads, layer.headSize, llm::maxWidth);
    if (layer.heads % layer.kvHeads != 0)
      return fail("{}: {} query heads cannot share {} KV heads evenly", model.path.string(),
                  layer.heads, layer.kvHeads);
    if (layer.feedForwardLength > llm::maxWidth)
      return fail("{}: an MLP of {} is too wide; the limit is {} elements", model.path.string(),
                  layer.feedForwardLength, llm::maxWidth);
  }
  return {};
}

void setAttributes(ModuleOp module, const ModelDescription &model, const ModelOptions &options) {
  Builder builder(module);
  auto *dialect = module.getContext()->getLoadedDialect<llm::LlmDialect>();
  int64_t context = options.contextLength.value_or(model.hyperparameters.contextLength);
  std::error_code error;
  std::string source = std::filesystem::absolute(model.path, error).string();
  dialect->getContextLengthAttrHelper().setAttr(module, builder.getI64IntegerAttr(context));
  dialect->getNameAttrHelper().setAttr(module, builder.getStringAttr(model.name));
  dialect->getArchitectureAttrHelper().setAttr(module, builder.getStringAttr(model.architecture));
  dialect->getSourceAttrHelper().setAttr(module, builder.getStringAttr(source));
}

Status verifyModule(ModuleOp module, const ModelDescription &model) {
  std::string message;
  ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic &diagnostic) {
    auto named = dyn_cast<NameLoc>(diagnostic.getLocation());
    if (message.empty())
      message = (named ? named.getName().str() + ": " : "") + diagnostic.str();
  });
  if (failed(verify(module)))
    return fail("{}: {}", model.path.string(), message);
  return {};
}

/// `x` in the order of a matrix's sorted columns. Null if the order is for another width.
Value gatherInputs(OpBuilder &builder, Location location, Value x, ArrayRef<float> order) {
  auto last = float(llm::rowWidth(x.getType()) - 1);
  auto isInput = [&](float index) { return index >= 0 && index <= last; };
  if (!llvm::all_of(order, isInput) || !llvm::is_contained(order, last) ||
      std::ssize(order) > llm::maxWidth)
    return {};
  return llm::GatherColumnsOp::create(builder, location,
                                      llm::withRowShape(x.getType(), std::ssize(order)), x,
                                      SmallVector<int32_t>(order.begin(), order.end()));
}

} // namespace

Result<OwningOpRef<ModuleOp>> ModelBuilder::build(MLIRContext &context,
                                                  const ModelDescription &model,
                                                  const ModelOptions &options,
                                                  function_ref<Value(ModelBuilder &)> buildLogits) {
  INGOT_TRY(checkSizes(model, options));
  context.loadDialect<llm::LlmDialect>();
  ModelBuilder b(context, model, options);
  Location location = b.at(model.architecture);
  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  setAttributes(*module, model, options);

  Type batchType = llm::BatchType::get(&context);
  b.builder.setInsertionPointToEnd(module->getBody());
  auto decoder = func::FuncOp::create(b.builder, location, llm::decoderName,
                                      b.builder.getFunctionType(batchType, {}));
  b.builder.setInsertionPointToEnd(decoder.addEntryBlock());
  b.batch = decoder.getArgument(0);
  Value logits = buildLogits(b);
  func::ReturnOp::create(b.builder, location, logits);
  decoder.setType(b.builder.getFunctionType(batchType, logits.getType()));

  b.refuseUnusedTensors();
  if (b.error)
    return tl::unexpected(*b.error);
  INGOT_TRY(verifyModule(*module, model));
  return module;
}

Value ModelBuilder::embedding(const std::string &name, int64_t width) {
  Value table = weight(name + ".weight", {vocabularySize(), width});
  auto type = RankedTensorType::get({ShapedType::kDynamic, width}, builder.getF32Type());
  return llm::EmbeddingOp::create(builder, at(name), type, table, batch);
}

Value ModelBuilder::positionEmbedding() {
  int64_t width = hyperparameters().embeddingLength;
  int64_t positions = std::min(hyperparameters().contextLength, llm::maxWidth);
  if (int64_t context = options.contextLength.value_or(positions); context > positions)
    refuse(fmt::format("the context length (-c) is {}, but the model has learned only {} positions",
                       context, positions));
  Value table = weight("position_embd.weight", {positions, width});
  auto type = RankedTensorType::get({ShapedType::kDynamic, width}, builder.getF32Type());
  return llm::PositionEmbeddingOp::create(builder, at("position_embd"), type, table, batch);
}

Value ModelBuilder::withImages(Value embedded) {
  if (!options.takesImages)
    return embedded;
  return llm::ImageRowsOp::create(builder, at("images"), embedded, batch);
}

Value ModelBuilder::reshape(Value x, ArrayRef<int64_t> rowShape) {
  return llm::ReshapeOp::create(builder, x.getLoc(), llm::withRowShape(x.getType(), rowShape), x);
}

Value ModelBuilder::scale(Value x, double factor) {
  return elementwise(builder, x.getLoc(), [&](Scalar element) { return element * factor; }, x);
}

Value ModelBuilder::layers(Value x, function_ref<Value(LayerBuilder &, Value)> buildLayer) {
  llm::CheckpointOp::create(builder, at("token_embd"), x, "token_embd");
  for (int64_t index = 0; index < std::ssize(hyperparameters().layers) && !error; ++index) {
    LayerBuilder layer(*this, index);
    x = buildLayer(layer, x);
    llm::CheckpointOp::create(builder, layer.location, x, layer.name);
  }
  return x;
}

Value ModelBuilder::logits(Value x) {
  Location location = at("output");
  auto type = cast<RankedTensorType>(x.getType())
                  .cloneWithEncoding(llm::OutputsAttr::get(builder.getContext()));
  x = llm::OutputRowsOp::create(builder, location, type, x, batch);
  x = hyperparameters().norm == NormKind::Rms ? rmsNorm(x, "output_norm")
                                              : layerNorm(x, "output_norm");
  x = multiply(location, x, has("output.weight") ? "output.weight" : embeddingTensor,
               vocabularySize());
  if (std::optional<double> factor = hyperparameters().logitScale)
    x = scale(x, *factor);
  std::optional<double> cap = hyperparameters().logitSoftCap;
  if (!cap)
    return x;
  auto softCap = [&](Scalar logit) { return (logit * (1 / *cap)).tanh() * *cap; };
  return elementwise(builder, location, softCap, x);
}

Location ModelBuilder::at(StringRef name) { return NameLoc::get(builder.getStringAttr(name)); }

const Tensor *ModelBuilder::take(const std::string &tensor, ArrayRef<int64_t> shape) {
  usedTensors.try_emplace(tensor);
  Status fits = model.checkShape(tensor, shape.vec());
  if (fits)
    return &model.weights.at(tensor);
  refuse(fits.error().message);
  return nullptr;
}

Value ModelBuilder::weight(const std::string &tensor, ArrayRef<int64_t> shape) {
  const Tensor *stored = take(tensor, shape);
  Value &value = usedTensors[tensor];
  if (value)
    return value;
  auto format = stored ? stored->type : WeightType::F32;
  auto type = llm::StoredType::get(builder.getContext(), format, shape);
  value = llm::WeightOp::create(builder, at(tensor), type, tensor);
  return value;
}

int64_t ModelBuilder::vocabularySize() const {
  int64_t rows = has(embeddingTensor) ? model.weights.at(embeddingTensor).rows() : 1;
  return hyperparameters().vocabularySize.value_or(std::clamp<int64_t>(rows, 1, llm::maxWidth));
}

Value ModelBuilder::rmsNorm(Value x, const std::string &name) {
  Value gain = weight(name + ".weight", cast<ShapedType>(x.getType()).getShape().back());
  return llm::RmsNormOp::create(builder, at(name), x, gain,
                                builder.getF32FloatAttr(hyperparameters().normEpsilon));
}

Value ModelBuilder::layerNorm(Value x, const std::string &name) {
  ArrayRef<int64_t> shape = cast<ShapedType>(x.getType()).getShape().drop_front();
  Value gain = weight(name + ".weight", shape);
  Value bias = has(name + ".bias") ? weight(name + ".bias", shape) : Value();
  return llm::LayerNormOp::create(builder, at(name), x, gain, bias,
                                  builder.getF32FloatAttr(hyperparameters().normEpsilon));
}

Value ModelBuilder::multiply(Location location, Value x, const std::string &tensor,
                             int64_t outputs) {
  if (std::string name = inputOrderName(tensor); has(name)) {
    const Tensor *order = take(name, model.weights.at(name).shape);
    if (Value gathered = gatherInputs(builder, location, x, order->decodeAll()))
      x = gathered;
    else
      refuse(fmt::format("the tensor '{}' does not have the {} inputs that the hyperparameters "
                         "call for",
                         model.nameInFile(tensor), llm::rowWidth(x.getType())));
  }
  Value matrix = weight(tensor, {outputs, llm::rowWidth(x.getType())});
  return llm::LinearOp::create(builder, location, llm::withRowShape(x.getType(), outputs), x,
                               matrix);
}

Value ModelBuilder::linear(Value x, const std::string &name, int64_t outputs) {
  x = multiply(at(name), x, name + ".weight", outputs);
  return has(name + ".bias") ? add(at(name), x, weight(name + ".bias", outputs)) : x;
}

Value ModelBuilder::add(Location location, Value left, Value right) {
  return elementwise(builder, location, std::plus(), left, right);
}

void ModelBuilder::refuse(std::string_view complaint) {
  if (!error)
    error = Error{fmt::format("{}: {}", model.path.string(), complaint)};
}

void ModelBuilder::refuseUnusedTensors() {
  for (const std::string &tensor : llvm::make_first_range(model.weights))
    if (!usedTensors.contains(tensor))
      return refuse(fmt::format("the tensor '{}' has no place in a {} model of {} layers, and "
                                "ignoring it could change the output",
                                model.nameInFile(tensor), model.architecture,
                                hyperparameters().layers.size()));
}

} // namespace ingot
