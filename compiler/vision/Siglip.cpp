#include "compiler/vision/Siglip.h"

#include "compiler/description/TensorViews.h"
#include "dialects/graph/Builder.h"

#include <fmt/format.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>

using namespace mlir;

namespace ingot {
namespace {

constexpr int64_t channels = 3;

Status checkSizes(const VisionTower &tower) {
  int64_t side = tower.imageSize / tower.patchSize;
  if (tower.imageSize % tower.patchSize != 0 || side % tower.pooling != 0)
    return fail("an image of {} pixels is no whole number of tokens, each {} patches of {} wide",
                tower.imageSize, tower.pooling, tower.patchSize);
  if (tower.width % tower.heads != 0)
    return fail("the image encoder's width of {} is no multiple of its {} heads", tower.width,
                tower.heads);
  if (side * side > llm::maxWidth || channels * tower.patchSize * tower.patchSize > llm::maxWidth)
    return fail("the image encoder has too many patches, or too large ones");
  if (tower.means.size() != channels || tower.deviations.size() != channels ||
      !llvm::all_of(tower.deviations, [](double deviation) { return deviation > 0; }))
    return fail("image_mean and image_std need 3 values each, the latter positive");
  return {};
}

/// A missing or misshapen tensor does not interrupt the building: the first fault is kept.
class EncoderBuilder {
public:
  EncoderBuilder(ModuleOp module, VisionTower &tower)
      : b(module.getLoc(), module.getContext()), tower(tower),
        side(tower.imageSize / tower.patchSize) {
    b.setInsertionPointToEnd(module.getBody());
  }

  Status build(int64_t textWidth) {
    Type bytes = tensor({tower.imageSize, tower.imageSize, channels}, b.getIntegerType(8, false));
    auto function = func::FuncOp::create(b, graph::functionName, b.getFunctionType(bytes, {}));
    b.setInsertionPointToEnd(function.addEntryBlock());

    Value x = embedPatches(normalize(function.getArgument(0)));
    for (int64_t layer = 0; layer < tower.layers && !b.error; ++layer)
      x = buildLayer(x, fmt::format("v.blk.{}", layer));
    Value rows = project(layerNorm(x, "v.post_ln"), textWidth);

    func::ReturnOp::create(b, rows);
    function.setType(b.getFunctionType(bytes, rows.getType()));
    function.setArgAttr(0, graph::nameAttribute, b.getStringAttr("pixels"));
    function.setResultAttr(0, graph::nameAttribute, b.getStringAttr("rows"));
    if (b.error)
      return fail("{}", *b.error);
    for (const std::string &name : llvm::make_first_range(tower.weights))
      if (!used.contains(name))
        return fail("the tensor '{}' has no place in an image encoder of {} layers", name,
                    tower.layers);
    return {};
  }

private:
  Value normalize(Value pixels) {
    std::vector<float> scales, shifts;
    for (auto [mean, deviation] : llvm::zip(tower.means, tower.deviations)) {
      scales.push_back(tower.byteScale / deviation);
      shifts.push_back(-mean / deviation);
    }
    tower.weights["v.pixels.weight"] = makeTensor({channels}, scales);
    tower.weights["v.pixels.bias"] = makeTensor({channels}, shifts);
    return scaleAndShift(b.cast(pixels, b.getF32Type()), "v.pixels", channels);
  }

  /// A convolution whose stride is its size is a linear layer on each patch.
  Value embedPatches(Value pixels) {
    int64_t size = tower.patchSize;
    if (Tensor *kernels = take("v.patch_embd.weight", {tower.width, channels, size, size}))
      *kernels = flattenRows(*kernels);
    Value patches =
        b.transpose(reshape(pixels, {side, size, side, size, channels}), {0, 2, 4, 1, 3});
    patches = reshape(patches, {side * side, channels * size * size});
    Value embedded = linear(patches, "v.patch_embd", tower.width);
    return b.add(embedded, values("v.position_embd.weight", {side * side, tower.width}));
  }

  Value buildLayer(Value x, const std::string &name) {
    b.setLoc(NameLoc::get(b.getStringAttr(name)));
    x = b.add(x, attend(layerNorm(x, name + ".ln1"), name));
    Value hidden = linear(layerNorm(x, name + ".ln2"), name + ".ffn_up", tower.hiddenWidth);
    hidden = b.map(graph::Function::GeluTanh, hidden);
    return b.add(x, linear(hidden, name + ".ffn_down", tower.width));
  }

  Value attend(Value x, const std::string &name) {
    int64_t size = tower.width / tower.heads;
    auto heads = [&](const char *suffix) {
      Value rows = linear(x, name + suffix, tower.width);
      return b.swapAxes(reshape(rows, {1, side * side, tower.heads, size}), 1, 2);
    };
    Value queries = heads(".attn_q"), keys = heads(".attn_k"), values = heads(".attn_v");
    Value mixed = graph::AttentionOp::create(
        b, queries.getType(), queries, keys, values, /*offset=*/{}, /*key_length=*/{},
        /*visible=*/{}, /*bias=*/{}, /*sinks=*/{},
        llm::MaskAttr::get(b.getContext(), llm::MaskKind::Full),
        llm::ScoreAttr::get(b.getContext(), 1 / std::sqrt(size)), /*bare=*/false,
        /*score_range=*/nullptr);
    mixed = reshape(b.swapAxes(mixed, 1, 2), {side * side, tower.width});
    return linear(mixed, name + ".attn_out", tower.width);
  }

  Value project(Value x, int64_t textWidth) {
    int64_t pool = tower.pooling, tokens = side / pool;
    x = reshape(x, {tokens, pool, tokens, pool, tower.width});
    x = reshape(b.reduce(graph::Reduction::Mean, x, {1, 3}), {tokens * tokens, tower.width});
    x = b.norm(graph::NormKind::Rms, x, tower.epsilon);
    x = b.mul(x, values("mm.soft_emb_norm.weight", tower.width));
    // Both formats store it as inputs x outputs.
    const std::string name = "mm.input_projection.weight";
    if (Tensor *matrix = take(name, {tower.width, textWidth}))
      *matrix =
          Transposer()(isQuantized(matrix->type) ? convert(*matrix, WeightType::F32) : *matrix);
    return multiply(x, name, textWidth);
  }

  Value layerNorm(Value x, const std::string &name) {
    return scaleAndShift(b.norm(graph::NormKind::Layer, x, tower.epsilon), name, tower.width);
  }

  Value scaleAndShift(Value x, const std::string &name, int64_t width) {
    x = b.mul(x, values(name + ".weight", width));
    return b.add(x, values(name + ".bias", width));
  }

  Value linear(Value x, const std::string &name, int64_t outputs) {
    x = multiply(x, name + ".weight", outputs);
    return b.add(x, values(name + ".bias", outputs));
  }

  Value multiply(Value x, const std::string &name, int64_t outputs) {
    ArrayRef<Dim> shape = graph::shapeOf(x);
    Value matrix = weight(name, {outputs, shape[1].getValue()});
    return graph::LinearOp::create(b, tensor({shape[0].getValue(), outputs}, b.getF32Type()), x,
                                   matrix);
  }

  Value values(const std::string &name, ArrayRef<int64_t> shape) {
    return graph::DecodeOp::create(b, tensor(shape, b.getF32Type()), weight(name, shape));
  }

  Value weight(const std::string &name, ArrayRef<int64_t> shape) {
    const Tensor *stored = take(name, shape);
    auto format = stored ? stored->type : WeightType::F32;
    return llm::WeightOp::create(b, llm::StoredType::get(b.getContext(), format, shape), name);
  }

  Tensor *take(const std::string &name, ArrayRef<int64_t> shape) {
    used.insert(name);
    auto found = tower.weights.find(name);
    if (found != tower.weights.end() && ArrayRef(found->second.shape) == shape)
      return &found->second;
    if (!b.error)
      b.error =
          found == tower.weights.end()
              ? fmt::format("the image encoder's tensor '{}' is missing", name)
              : fmt::format("the image encoder's tensor '{}' has the shape [{}], but this "
                            "model calls for [{}]",
                            name, fmt::join(found->second.shape, ", "), fmt::join(shape, ", "));
    return nullptr;
  }

  Shape dims(ArrayRef<int64_t> shape) const {
    return llvm::map_to_vector<4>(shape, [&](int64_t size) { return b.dim(size); });
  }
  Type tensor(ArrayRef<int64_t> shape, Type element) const {
    return graph::TensorType::get(dims(shape), element);
  }
  Value reshape(Value x, ArrayRef<int64_t> shape) { return b.reshape(x, dims(shape)); }

  graph::Builder b;
  VisionTower &tower;
  /// The patches along each side.
  int64_t side;
  llvm::StringSet<> used;
};

} // namespace

Result<OwningOpRef<ModuleOp>> buildSiglip(MLIRContext &context, VisionTower &tower,
                                          int64_t textWidth) {
  INGOT_TRY(checkSizes(tower));
  context.loadDialect<graph::GraphDialect>();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(NameLoc::get(StringAttr::get(&context, "image encoder")));
  INGOT_TRY(EncoderBuilder(*module, tower).build(textWidth));
  return module;
}

} // namespace ingot
