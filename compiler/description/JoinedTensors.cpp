#include "compiler/description/JoinedTensors.h"

#include "compiler/description/ModelDescription.h"
#include "compiler/description/TensorViews.h"
#include "support/weights/InputOrder.h"

namespace ingot {
namespace {

/// Splits the matrix or the bias, if the layer has it. An output has `inputs` weights in the
/// former.
Status split(ModelDescription &model, size_t layer, const Joining &joining, std::string_view suffix,
             std::optional<int64_t> inputs) {
  auto nameOf = [&](std::string_view module) {
    return fmt::format("blk.{}.{}{}", layer, module, suffix);
  };
  std::string name = nameOf(joining.name);
  if (!model.weights.contains(name))
    return {};
  // GPTQ's order of the inputs holds for every part, and may repeat some of them.
  auto order = inputs ? model.weights.extract(inputOrderName(name)) : Weights::node_type();
  std::vector<int64_t> shape = {0};
  for (const Joining::Part &part : joining.parts)
    shape.front() += part.outputs;
  if (inputs)
    shape.push_back(order ? order.mapped().columns() : *inputs);
  INGOT_TRY(model.checkShape(name, shape));

  Tensor joined = std::move(model.weights.extract(name).mapped());
  int64_t first = 0;
  for (const Joining::Part &part : joining.parts) {
    Tensor rows = selectRanges(joined, 0, {first, first + part.outputs});
    if (!model.weights.emplace(nameOf(part.name), std::move(rows)).second)
      return fail("the tensor '{}' repeats a part of '{}'", model.nameInFile(nameOf(part.name)),
                  model.nameInFile(name));
    if (order)
      model.weights[inputOrderName(nameOf(part.name))] = order.mapped();
    first += part.outputs;
  }
  return {};
}

} // namespace

Joining joinedAttention(const LayerSettings &layer, int64_t queryOutputs) {
  int64_t keyOutputs = layer.kvHeads * layer.headSize;
  return {"attn_qkv", {{"attn_q", queryOutputs}, {"attn_k", keyOutputs}, {"attn_v", keyOutputs}}};
}

std::vector<Joining> usualJoinings(const Hyperparameters & /*model*/, const LayerSettings &layer) {
  return {joinedAttention(layer, layer.heads * layer.headSize)};
}

Status splitJoinedTensors(ModelDescription &model, Joinings joinings) {
  const Hyperparameters &sizes = model.hyperparameters;
  for (size_t layer = 0; layer < sizes.layers.size(); ++layer) {
    for (const Joining &joining : joinings(sizes, sizes.layers[layer])) {
      INGOT_TRY(split(model, layer, joining, ".weight", sizes.embeddingLength));
      INGOT_TRY(split(model, layer, joining, ".bias", std::nullopt));
    }
  }
  return {};
}

} // namespace ingot
