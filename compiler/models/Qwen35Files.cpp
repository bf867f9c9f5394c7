// The keys and tensors of Qwen3.5's files.
#include "compiler/models/Architecture.h"
#include "compiler/models/Qwen35.h"

#include <cmath>

namespace ingot {
namespace {

struct DeltaNetKeys {
  std::string_view keyHeads;
  std::string_view valueHeads;
  std::string_view headSize;
  std::string_view taps;
};

Qwen35Settings readSizes(KeyReader &keys, const DeltaNetKeys &names) {
  Qwen35Settings own{};
  own.headSize = keys.count(names.headSize, std::nullopt, KeyReader::maxSize / 3);
  own.valueHeads =
      keys.count(names.valueHeads, std::nullopt, KeyReader::maxSize / 3 / own.headSize);
  own.keyHeads = keys.count(names.keyHeads, std::nullopt, own.valueHeads);
  own.taps = keys.count(names.taps);
  if (own.valueHeads % own.keyHeads != 0)
    keys.refuse(names.keyHeads, fmt::format("is {}, which does not divide the {} value heads",
                                            own.keyHeads, own.valueHeads));
  return own;
}

void readAttentionInterval(KeyReader &keys, Hyperparameters &model) {
  int64_t interval = keys.count("full_attention_interval", 4);
  for (auto [index, layer] : llvm::enumerate(model.layers))
    layer.isRecurrent = (index + 1) % interval != 0;
}

/// Newer files have a flag for each layer, which overrides the interval.
void readRecurrentLayers(KeyReader &keys, Hyperparameters &model) {
  readAttentionInterval(keys, model);
  constexpr std::string_view key = "attention.recurrent_layers";
  if (!keys.has(key))
    return;
  auto flags = keys.get<std::vector<bool>>(key);
  if (flags.size() != model.layers.size())
    keys.refuse(key, fmt::format("has {} values for {} layers", flags.size(), model.layers.size()));
  for (auto [layer, isRecurrent] : llvm::zip(model.layers, flags))
    layer.isRecurrent = isRecurrent;
}

void readQwen35GgufKeys(KeyReader &keys, Hyperparameters &model) {
  Qwen35Settings own = readSizes(
      keys, {"ssm.group_count", "ssm.time_step_rank", "ssm.state_size", "ssm.conv_kernel"});
  if (int64_t width = keys.count("ssm.inner_size"); width != own.valueHeads * own.headSize)
    keys.refuse("ssm.inner_size", fmt::format("is {}, expected {} value heads of {}", width,
                                              own.valueHeads, own.headSize));
  readRecurrentLayers(keys, model);
  own.draftLayers = keys.countOrZero("nextn_predict_layers", std::ssize(model.layers) - 1);
  if (own.draftLayers < std::ssize(model.layers))
    model.layers.resize(model.layers.size() - own.draftLayers);
  // Text has the same position on three axes of the rope, and none on llama.cpp's fourth.
  constexpr std::string_view sectionsKey = "rope.dimension_sections";
  if (auto pairs = keys.get<std::vector<int64_t>>(sectionsKey, std::vector<int64_t>());
      pairs.size() > 3 && pairs[3] != 0)
    keys.refuse(sectionsKey, "gives pairs to a fourth axis, which is not supported");
  model.ownSettings = own;
}

void readQwen35FolderKeys(KeyReader &keys, FolderSettings &settings) {
  Qwen35Settings own = readSizes(keys, {"linear_num_key_heads", "linear_num_value_heads",
                                        "linear_key_head_dim", "linear_conv_kernel_dim"});
  own.grouped = true;
  if (int64_t size = keys.count("linear_value_head_dim"); size != own.headSize)
    keys.refuse(
        "linear_value_head_dim",
        fmt::format("is {}, but only the keys' size, {}, is supported", size, own.headSize));
  if (!keys.has("layer_types"))
    readAttentionInterval(keys, settings.hyperparameters);
  keys.requireNeutral("attn_output_gate", true);
  keys.choice("output_gate_type", std::array<std::string_view, 2>{"swish", "silu"});
  for (const char *object : {"rope_parameters.", "rope_scaling."})
    for (const char *key : {"mrope_section", "mrope_interleaved"})
      keys.ignore(fmt::format("{}{}", object, key));
  settings.hyperparameters.ownSettings = own;
}

/// A tensor of another shape is left for the builder to refuse.
Status convertFolderTensors(ModelDescription &model) {
  for (auto &[name, tensor] : model.weights) {
    if (name.ends_with(".ssm_conv1d.weight") && tensor.shape.size() == 3 && tensor.shape[1] == 1)
      tensor.shape = {tensor.rows(), tensor.columns()};
    if (name.ends_with(".ssm_a") && tensor.shape.size() == 1) {
      std::vector<float> values = tensor.decodeAll();
      for (float &value : values)
        value = -std::exp(value);
      tensor = makeTensor(tensor.shape, std::move(values));
    }
  }
  return {};
}

/// What a model of one layer would call a tensor of a GGUF's draft layer.
std::string nameInDraft(llvm::StringRef name) {
  for (auto [stored, usual] : {std::pair("nextn.shared_head_norm.", "output_norm."),
                               {"nextn.shared_head_head.", "output."},
                               {"nextn.embed_tokens.", "token_embd."}})
    if (name.consume_front(stored))
      return usual + name.str();
  return (name.starts_with("nextn.") ? "" : "blk.0.") + name.str();
}

/// The first of them drafts every token.
Status takeDraftLayers(ModelDescription &model) {
  const Hyperparameters &sizes = model.hyperparameters;
  for (int64_t draft = 0; draft < sizes.own<Qwen35Settings>().draftLayers; ++draft) {
    std::string prefix = fmt::format("blk.{}.", sizes.layers.size() + draft);
    for (const auto &[name, tensor] : model.weights)
      if (draft == 0 && name.starts_with(prefix))
        model.draftTensors.emplace(nameInDraft(name.substr(prefix.size())), tensor);
    std::erase_if(model.weights,
                  [&](const auto &entry) { return entry.first.starts_with(prefix); });
  }
  return {};
}

std::vector<Joining> joinings(const Hyperparameters &model, const LayerSettings &layer) {
  // Each query has a gate of its own size.
  if (!layer.isRecurrent)
    return {joinedAttention(layer, 2 * layer.heads * layer.headSize)};
  const auto &own = model.own<Qwen35Settings>();
  return {{"attn_qkv_gate",
           {{"attn_qkv", own.inputHeads() * own.headSize},
            {"attn_gate", own.valueHeads * own.headSize}}},
          {"ssm_beta_alpha", {{"ssm_beta", own.valueHeads}, {"ssm_alpha", own.valueHeads}}}};
}

void readMoeGgufKeys(KeyReader &keys, Hyperparameters &model) {
  readQwen35GgufKeys(keys, model);
  int64_t usualLength = model.layers.front().feedForwardLength;
  int64_t sharedLength = keys.count("expert_shared_feed_forward_length", usualLength);
  keys.countOrZero("expert_shared_count", 1);
  ExpertSettings experts =
      readGgufExperts(keys, std::max<int64_t>(usualLength / keys.count("expert_used_count"), 1));
  experts.sharedLength = sharedLength;
  std::any_cast<Qwen35Settings &>(model.ownSettings).experts = experts;
}

void readMoeFolderKeys(KeyReader &keys, FolderSettings &settings) {
  readQwen35FolderKeys(keys, settings);
  ExpertSettings experts = readFolderExperts(keys, "num_experts_per_tok");
  experts.sharedLength = keys.count("shared_expert_intermediate_size");
  std::any_cast<Qwen35Settings &>(settings.hyperparameters.ownSettings).experts = experts;
}

Status convertMoeFolderTensors(ModelDescription &model) {
  if (const auto &experts = model.hyperparameters.own<Qwen35Settings>().experts)
    INGOT_TRY(stackFolderExperts(model, experts->count));
  return convertFolderTensors(model);
}

Status prepareMoeTensors(ModelDescription &model) {
  // A folder has the shared expert's router as a matrix of one row, and so do some GGUFs.
  for (auto &[name, tensor] : model.weights)
    if (name.ends_with(".ffn_gate_inp_shexp.weight") && tensor.rows() == 1)
      tensor.shape = {tensor.columns()};
  return takeDraftLayers(model);
}

/// `defaults` adds to those that the dense models and the mixtures share.
std::vector<FolderType> folderTypes(std::string_view text, std::string_view multimodal,
                                    Metadata::Entries defaults) {
  defaults.insert({
      {"head_dim", 256},
      {"linear_conv_kernel_dim", 4},
      {"linear_key_head_dim", 128},
      {"linear_num_key_heads", 16},
      {"linear_num_value_heads", 32},
      {"linear_value_head_dim", 128},
      {"max_position_embeddings", 32768},
      {"partial_rotary_factor", 0.25},
      {"rms_norm_eps", 1e-6},
      {"rope_theta", 1e4},
  });
  return {{text, defaults}, {multimodal, defaults, "text_config."}};
}

} // namespace

Conventions qwen35Conventions() {
  return {
      .architecture = "qwen35",
      .readGgufKeys = readQwen35GgufKeys,
      .folderTypes = folderTypes("qwen3_5_text", "qwen3_5", {{"num_key_value_heads", 4}}),
      .hasPartialRope = true,
      .hasRecurrentLayers = true,
      .readFolderKeys = readQwen35FolderKeys,
      .outerModules = {{"nextn.eh_proj", "fc"},
                       {"nextn.enorm", "pre_fc_norm_embedding"},
                       {"nextn.hnorm", "pre_fc_norm_hidden"}},
      .layerModules = {{"attn_qkv", "linear_attn.in_proj_qkv"},
                       {"attn_gate", "linear_attn.in_proj_z"},
                       {"ssm_alpha", "linear_attn.in_proj_a"},
                       {"ssm_beta", "linear_attn.in_proj_b"},
                       {"ssm_conv1d", "linear_attn.conv1d"},
                       {"ssm_a", "linear_attn.A_log"},
                       {"ssm_dt.bias", "linear_attn.dt_bias"},
                       {"ssm_norm", "linear_attn.norm"},
                       {"ssm_out", "linear_attn.out_proj"},
                       {"post_attention_norm", "post_attention_layernorm"}},
      .ignoredFolderTensors = {"visual.", "mtp."},
      .folderDraftPrefix = "mtp.",
      .ggufAddsOneToNorms = true,
      .convertFolderTensors = convertFolderTensors,
      .joinings = joinings,
      .prepareTensors = takeDraftLayers,
  };
}

Conventions qwen35MoeConventions() {
  Conventions conventions = qwen35Conventions();
  conventions.architecture = "qwen35moe";
  // No layer is dense, so the published files of both formats give no length for one.
  conventions.ggufDefaults = {{"feed_forward_length", 512}};
  conventions.readGgufKeys = readMoeGgufKeys;
  conventions.folderTypes = folderTypes("qwen3_5_moe_text", "qwen3_5_moe",
                                        {{"intermediate_size", 512},
                                         {"moe_intermediate_size", 512},
                                         {"num_experts", 256},
                                         {"num_experts_per_tok", 8},
                                         {"num_key_value_heads", 2},
                                         {"shared_expert_intermediate_size", 512}});
  conventions.readFolderKeys = readMoeFolderKeys;
  llvm::append_range(conventions.layerModules, qwenExpertModules());
  conventions.convertFolderTensors = convertMoeFolderTensors;
  conventions.prepareTensors = prepareMoeTensors;
  return conventions;
}

} // namespace ingot
