#include "compiler/models/Experts.h"

#include <fmt/format.h>

using namespace mlir;

namespace ingot {
namespace {

/// The matrices have one shape and type.
Tensor stack(std::vector<Tensor> matrices) {
  auto shared = std::make_shared<const std::vector<Tensor>>(std::move(matrices));
  const Tensor &first = shared->front();
  auto readRow = [shared, rows = first.rows()](int64_t row, std::span<std::byte> bytes) {
    (*shared)[row / rows].readRow(row % rows, bytes);
  };
  return {first.type, {std::ssize(*shared), first.rows(), first.columns()}, readRow};
}

/// What comes before "layers." in the names of experts, which a multimodal folder lengthens.
std::string prefixOfExperts(const Weights &weights) {
  for (const std::string &name : llvm::make_first_range(weights))
    if (StringRef(name).contains(".mlp.experts.0."))
      return name.substr(0, name.find("layers."));
  return "";
}

Status stackProjection(ModelDescription &model, std::string_view prefix, size_t layer,
                       std::string_view projection, int64_t count) {
  auto nameOfExpert = [&](int64_t expert) {
    return fmt::format("{}layers.{}.mlp.experts.{}.{}_proj.weight", prefix, layer, expert,
                       projection);
  };
  if (!model.weights.contains(nameOfExpert(0)))
    return {};
  std::vector<Tensor> matrices;
  for (int64_t expert = 0; expert < count; ++expert) {
    auto found = model.weights.extract(nameOfExpert(expert));
    if (!found)
      return fail("the tensor '{}' is missing", nameOfExpert(expert));
    const Tensor &matrix = matrices.emplace_back(std::move(found.mapped()));
    if (matrix.shape != matrices.front().shape || matrix.type != matrices.front().type)
      return fail("the tensor '{}' differs in shape or type from '{}'", nameOfExpert(expert),
                  nameOfExpert(0));
  }
  std::string name = fmt::format("blk.{}.ffn_{}_exps.weight", layer, projection);
  if (!model.weights.emplace(name, stack(std::move(matrices))).second)
    return fail("the tensor '{}' is stored in a stack of experts too", nameOfExpert(0));
  return {};
}

} // namespace

ExpertSettings readGgufExperts(KeyReader &keys, std::optional<int64_t> usualLength) {
  ExpertSettings experts{};
  experts.count = keys.count("expert_count");
  experts.choices = keys.count("expert_used_count", std::nullopt, experts.count);
  experts.feedForwardLength = keys.count("expert_feed_forward_length", usualLength);
  // With no groups, or one, every expert may be chosen.
  for (const char *key : {"expert_group_count", "expert_group_used_count"})
    keys.countOrZero(key, 1);
  keys.requireNeutral("expert_shared_count", 0.0);
  keys.requireNeutral("expert_shared_feed_forward_length", 0.0);
  return experts;
}

ExpertSettings readFolderExperts(KeyReader &keys, std::string_view choicesKey) {
  ExpertSettings experts{};
  experts.count = keys.count(keys.has("num_local_experts") ? "num_local_experts" : "num_experts");
  experts.choices = keys.count(choicesKey, std::nullopt, experts.count);
  experts.feedForwardLength = keys.count("moe_intermediate_size");
  return experts;
}

std::vector<ModuleName> qwenExpertModules() {
  return {{"ffn_gate_inp", "mlp.gate"},
          {"ffn_gate_up_exps.weight", "mlp.experts.gate_up_proj"},
          {"ffn_down_exps.weight", "mlp.experts.down_proj"},
          {"ffn_gate_inp_shexp", "mlp.shared_expert_gate"},
          {"ffn_gate_shexp", "mlp.shared_expert.gate_proj"},
          {"ffn_up_shexp", "mlp.shared_expert.up_proj"},
          {"ffn_down_shexp", "mlp.shared_expert.down_proj"}};
}

Status stackFolderExperts(ModelDescription &model, int64_t count) {
  std::string prefix = prefixOfExperts(model.weights);
  for (size_t layer = 0; layer < model.hyperparameters.layers.size(); ++layer)
    for (std::string_view projection : {"gate", "up", "down"})
      INGOT_TRY(stackProjection(model, prefix, layer, projection, count));
  return {};
}

void checkpointBeforeRouter(LayerBuilder &b, Value residual) {
  b.model.checkpoint(b.location, residual, b.fullName("attention"));
}

Value mixExperts(LayerBuilder &b, Value x, Value routerInput, const ExpertSettings &settings,
                 Activation activation) {
  int64_t count = settings.count, hidden = settings.feedForwardLength;
  int64_t width = llm::rowWidth(x.getType());
  auto weight = [&](std::string_view tensor, ArrayRef<int64_t> shape) {
    return b.model.weight(b.fullName(tensor), shape);
  };
  Value router = weight("ffn_gate_inp.weight", {count, width});
  Value gate, up, scales;
  if (b.has("ffn_gate_up_exps") && 2 * hidden <= llm::maxWidth) {
    gate = weight("ffn_gate_up_exps.weight", {count, 2 * hidden, width});
  } else {
    gate = weight("ffn_gate_exps.weight", {count, hidden, width});
    up = weight("ffn_up_exps.weight", {count, hidden, width});
  }
  Value down = weight("ffn_down_exps.weight", {count, width, hidden});
  if (b.model.has(b.fullName("ffn_down_exps.scale")))
    scales = weight("ffn_down_exps.scale", count);
  SmallVector<Value> shared;
  if (int64_t length = settings.sharedLength)
    shared = {weight("ffn_gate_inp_shexp.weight", width),
              weight("ffn_gate_shexp.weight", {length, width}),
              weight("ffn_up_shexp.weight", {length, width}),
              weight("ffn_down_shexp.weight", {width, length})};

  auto experts = llm::ExpertsOp::create(b.builder, b.location, x, routerInput, router, gate, up,
                                        down, scales, shared, settings.choices, settings.normalized,
                                        /*first=*/nullptr);
  OpBuilder inside(b.builder.getContext());
  Type f32 = inside.getF32Type();
  Block *body = inside.createBlock(&experts.getRegion(), {}, {f32, f32}, {b.location, b.location});
  Scalar gated =
      activate({inside, body->getArgument(0)}, activation) * Scalar{inside, body->getArgument(1)};
  llm::YieldOp::create(inside, b.location, gated.value);
  return experts;
}

} // namespace ingot
