#include "compiler/description/FolderTensors.h"

#include "compiler/description/TensorViews.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

constexpr auto commonOuterModules = std::to_array<ModuleName>({
    {"token_embd", "embed_tokens"},
    {"output_norm", "norm"},
    {"output", "lm_head"},
});

constexpr auto commonLayerModules = std::to_array<ModuleName>({
    {"attn_norm", "input_layernorm"},
    {"attn_q", "self_attn.q_proj"},
    {"attn_k", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"},
    {"attn_q_norm", "self_attn.q_norm"},
    {"attn_k_norm", "self_attn.k_norm"},
    {"attn_output", "self_attn.o_proj"},
    {"ffn_norm", "post_attention_layernorm"},
    {"ffn_gate", "mlp.gate_proj"},
    {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
});

/// One of the two ways to name a tensor.
struct Naming {
  std::string_view layerPrefix;
  std::string_view ModuleName::*module;
};
constexpr Naming ggufNaming = {"blk.", &ModuleName::gguf};

Naming folderNaming(const Conventions &conventions) {
  return {conventions.folderLayerPrefix, &ModuleName::folder};
}

bool consume(std::string_view &text, std::string_view prefix) {
  if (!text.starts_with(prefix))
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// A name is `[LAYERS.N.]MODULE[.SUFFIX]`.
std::optional<std::string> translate(std::string_view name, Naming from, Naming to,
                                     const Conventions &conventions) {
  std::vector<ModuleName> modules = conventions.outerModules;
  std::span<const ModuleName> common = commonOuterModules;
  std::string layer;
  if (consume(name, from.layerPrefix)) {
    std::string_view number = name.substr(0, name.find('.') + 1);
    name.remove_prefix(number.size());
    layer = fmt::format("{}{}", to.layerPrefix, number);
    modules = conventions.layerModules;
    common = commonLayerModules;
  }
  modules.insert(modules.end(), common.begin(), common.end());
  for (std::string_view stem : {name, name.substr(0, name.rfind('.'))})
    if (auto module = std::ranges::find(modules, stem, from.module); module != modules.end())
      return fmt::format("{}{}{}", layer, (*module).*to.module, name.substr(stem.size()));
  return std::nullopt;
}

/// transformers has nested the text model of a multimodal one in both orders.
bool isOutsideTextModel(std::string_view name, const Conventions &conventions) {
  auto matches = [&](std::string_view part) {
    return part.starts_with('.') ? name.ends_with(part) : name.starts_with(part);
  };
  return name.ends_with("rotary_emb.inv_freq") ||
         std::ranges::any_of(conventions.ignoredFolderTensors, matches);
}

/// Within each head, outputs 2p and 2p + 1 become the folder's p and p + headSize / 2. A tensor of
/// another shape is left for the model's builder to refuse.
Tensor interleaveHeads(Tensor tensor, int64_t headSize) {
  if (tensor.shape.empty() || tensor.shape.size() > 2 || tensor.shape.front() % headSize != 0)
    return tensor;
  auto sourceOf = [headSize](int64_t output) {
    int64_t inHead = output % headSize;
    return output - inHead + inHead / 2 + inHead % 2 * (headSize / 2);
  };
  return selectOutputs(tensor, tensor.shape.front(), sourceOf);
}

/// The sum is kept in f32: in bf16 it would lose most of the weight's bits.
Tensor addOne(Tensor tensor) {
  if (tensor.shape.size() != 1)
    return tensor;
  std::vector<float> values = tensor.decodeRow(0);
  for (float &value : values)
    value += 1;
  return makeTensor(tensor.shape, std::move(values));
}

bool isRotated(std::string_view ggufName) {
  constexpr std::array endings = {".attn_q.weight", ".attn_q.bias", ".attn_k.weight",
                                  ".attn_k.bias"};
  return std::ranges::any_of(endings,
                             [&](const char *ending) { return ggufName.ends_with(ending); });
}

} // namespace

std::string_view withoutWrappers(std::string_view name, const Conventions &conventions) {
  consume(name, conventions.folderPrefix);
  consume(name, "language_model.");
  consume(name, conventions.folderPrefix);
  return name;
}

Result<Weights> toGgufTensors(Weights stored, const Conventions &conventions, int64_t headSize) {
  Weights weights;
  for (auto &[storedName, tensor] : stored) {
    std::string_view bareName = withoutWrappers(storedName, conventions);
    if (isOutsideTextModel(bareName, conventions))
      continue;
    auto name = translate(bareName, folderNaming(conventions), ggufNaming, conventions);
    if (name && conventions.ggufInterleavesHeads && isRotated(*name))
      tensor = interleaveHeads(std::move(tensor), headSize);
    // A delta net's own norm has a plain weight in every model.
    if (name && conventions.ggufAddsOneToNorms && name->ends_with("norm.weight") &&
        !name->ends_with(".ssm_norm.weight"))
      tensor = addOne(std::move(tensor));
    if (!weights.emplace(name.value_or(storedName), std::move(tensor)).second)
      return fail("the tensor '{}' is stored under another name too", storedName);
  }
  return weights;
}

std::string toFolderName(const std::string &ggufName, const Conventions &conventions) {
  auto name = translate(ggufName, ggufNaming, folderNaming(conventions), conventions);
  if (!name)
    return ggufName;
  return name->starts_with("lm_head.") ? *name : std::string(conventions.folderPrefix) + *name;
}

} // namespace ingot
