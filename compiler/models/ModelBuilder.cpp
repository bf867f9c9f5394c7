#include "compiler/models/ModelBuilder.h"

#include "compiler/models/LayerBuilder.h"
#include "support/weights/InputOrder.h"

#include <fmt/format.h>
#include <mlir/IR/Verifier.h>

using namespace mlir;

namespace ingot {
namespace {

constexpr const char *embeddingTensor = "token_embd.weight";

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

/// The dialect's types cannot even be made from sizes that fail this.
Status ModelBuilder::checkSizes(const ModelDescription &model, const ModelOptions &options) {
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

Result<OwningOpRef<ModuleOp>> ModelBuilder::build(MLIRContext &context,
                                                  const ModelDescription &model,
                                                  const ModelOptions &options,
                                                  function_ref<Value(ModelBuilder &)> buildLogits,
                                                  function_ref<Status(ModelBuilder &)> addDrafter) {
  INGOT_TRY(checkSizes(model, options));
  context.loadDialect<llm::LlmDialect>();
  ModelBuilder b(context, model, options);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b.at(model.architecture));
  setAttributes(*module, model, options);
  b.startFunction(*module, llm::decoderName);
  b.endFunction(buildLogits(b));
  INGOT_TRY(b.finish(*module));
  INGOT_TRY(addDrafter(b));
  return module;
}

func::FuncOp ModelBuilder::startFunction(ModuleOp module, StringRef name) {
  builder.setInsertionPointToEnd(module.getBody());
  auto function =
      func::FuncOp::create(builder, module.getLoc(), name,
                           builder.getFunctionType(builder.getType<llm::BatchType>(), {}));
  function.addEntryBlock();
  enter(function);
  return function;
}

void ModelBuilder::enter(func::FuncOp function) {
  builder.setInsertionPointToEnd(&function.front());
  batch = function.getArgument(0);
  for (auto &used : usedTensors)
    used.second = nullptr;
}

void ModelBuilder::endFunction(ValueRange results) {
  auto function = cast<func::FuncOp>(builder.getBlock()->getParentOp());
  func::ReturnOp::create(builder, function.getLoc(), results);
  function.setType(builder.getFunctionType(batch.getType(), results.getTypes()));
}

Value ModelBuilder::embedding(const std::string &name, int64_t width) {
  Value table = weight(name + ".weight", {vocabularySize(), width});
  auto type = RankedTensorType::get({ShapedType::kDynamic, width}, builder.getF32Type());
  // Models of one tokenizer may pad their tables to different lengths.
  if (draftedTokens > vocabularySize())
    return llm::EmbeddingShareOp::create(builder, at(name), type, table, batch, /*first=*/0);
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
  checkpoint(at("token_embd"), x, "token_embd");
  streams = {x};
  for (int64_t index = 0; index < std::ssize(hyperparameters().layers) && !error; ++index) {
    LayerBuilder layer(*this, index);
    x = buildLayer(layer, x);
    checkpoint(layer.location, x, layer.name);
    streams.push_back(x);
  }
  return x;
}

void ModelBuilder::checkpoint(Location location, Value x, StringRef name) {
  if (!draftedTokens)
    llm::CheckpointOp::create(builder, location, x, name);
}

Value ModelBuilder::outputRows(Value x) {
  auto type = cast<RankedTensorType>(x.getType())
                  .cloneWithEncoding(llm::OutputsAttr::get(builder.getContext()));
  return llm::OutputRowsOp::create(builder, at("output"), type, x, batch);
}

Value ModelBuilder::head(Value x, std::optional<int64_t> mostTokens) {
  return multiply(at("output"), x, has("output.weight") ? "output.weight" : embeddingTensor,
                  vocabularySize(), mostTokens);
}

Value ModelBuilder::logits(Value x) {
  Location location = at("output");
  x = outputRows(x);
  x = hyperparameters().norm == NormKind::Rms ? rmsNorm(x, "output_norm")
                                              : layerNorm(x, "output_norm");
  x = head(x);
  if (std::optional<double> factor = hyperparameters().logitScale)
    x = scale(x, *factor);
  std::optional<double> cap = hyperparameters().logitSoftCap;
  if (!cap)
    return x;
  auto softCap = [&](Scalar logit) { return (logit * (1 / *cap)).tanh() * *cap; };
  return elementwise(builder, location, softCap, x);
}

StringAttr ModelBuilder::nameOfCache(const std::string &layer) {
  return draftedTokens ? builder.getStringAttr(Twine(draftPrefix) + layer) : nullptr;
}

Location ModelBuilder::at(StringRef name) {
  return NameLoc::get(builder.getStringAttr(Twine(draftedTokens ? draftPrefix : "") + name));
}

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
  value = llm::WeightOp::create(builder, at(tensor), type,
                                std::string(draftedTokens ? draftPrefix : "") + tensor);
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

Value ModelBuilder::multiply(Location location, Value x, const std::string &tensor, int64_t outputs,
                             std::optional<int64_t> keptOutputs) {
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
  if (keptOutputs && *keptOutputs < outputs) {
    outputs = *keptOutputs;
    matrix = matrix.getDefiningOp<llm::WeightOp>().withView(
        builder, llm::PartAttr::get(builder.getContext(), /*axis=*/0, {0, outputs}));
  }
  return llm::LinearOp::create(builder, location, llm::withRowShape(x.getType(), outputs), x,
                               matrix);
}

Value ModelBuilder::linear(Value x, const std::string &name, int64_t outputs) {
  x = multiply(at(name), x, name + ".weight", outputs);
  return has(name + ".bias") ? add(at(name), x, weight(name + ".bias", outputs)) : x;
}

Value ModelBuilder::linearOfJoined(ArrayRef<Value> parts, const std::string &name,
                                   int64_t outputs) {
  int64_t width = llm::rowWidth(parts.front().getType());
  int64_t inputs = std::min(width * std::ssize(parts), llm::maxWidth);
  auto whole = weight(name + ".weight", {outputs, inputs}).getDefiningOp<llm::WeightOp>();
  // A part holds whole blocks.
  if (width % whole.getType().getBlockWeights() != 0)
    whole.getResult().setType(builder.getType<llm::StoredType>(
        width % llm::blockElements == 0 ? WeightType::Q8_0 : WeightType::F16,
        whole.getType().getShape()));
  Value sum;
  for (int64_t first = 0; Value part : parts) {
    auto columns = llm::PartAttr::get(builder.getContext(), /*axis=*/1, {first, first + width});
    Value product =
        llm::LinearOp::create(builder, at(name), llm::withRowShape(part.getType(), outputs), part,
                              whole.withView(builder, columns));
    sum = sum ? add(at(name), sum, product) : product;
    first += width;
  }
  whole.erase();
  usedTensors[name + ".weight"] = nullptr;
  return sum;
}

Value ModelBuilder::add(Location location, Value left, Value right) {
  return elementwise(builder, location, std::plus(), left, right);
}

void ModelBuilder::refuse(std::string_view complaint) {
  if (!error)
    error = Error{fmt::format("{}: {}", model.path.string(), complaint)};
}

Status ModelBuilder::finish(ModuleOp module) {
  for (const std::string &tensor : llvm::make_first_range(model.weights))
    if (!usedTensors.contains(tensor))
      refuse(fmt::format("the tensor '{}' has no place in a {} model of {} layers, and ignoring it "
                         "could change the output",
                         model.nameInFile(tensor), model.architecture,
                         hyperparameters().layers.size()));
  if (error)
    return tl::unexpected(*error);
  return verifyModule(module, model);
}

} // namespace ingot
