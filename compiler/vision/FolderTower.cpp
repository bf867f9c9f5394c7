// Reads the vision tower and the image processor's settings of a Hugging Face folder.
#include "compiler/description/KeyReader.h"
#include "compiler/vision/VisionTower.h"
#include "formats/safetensors/Config.h"
#include "formats/safetensors/Safetensors.h"

#include <algorithm>
#include <cmath>

namespace fs = std::filesystem;

namespace ingot {
namespace {

/// A piece of a folder's name for a tensor, and what an mmproj file has in its place.
constexpr std::pair<std::string_view, std::string_view> renamings[] = {
    {"vision_tower.", "v."},
    {"v.vision_model.", "v."},
    {"embeddings.patch_embedding", "patch_embd"},
    {"embeddings.position_embedding", "position_embd"},
    {"encoder.layers", "blk"},
    {"layer_norm", "ln"},
    {"self_attn.", "attn_"},
    {"_proj.", "."},
    {"mlp.fc1", "ffn_up"},
    {"mlp.fc2", "ffn_down"},
    {"post_layernorm", "post_ln"},
    {"multi_modal_projector.mm_", "mm."},
    {"projection_weight", "projection.weight"},
};

Weights takeTensors(Weights stored) {
  Weights weights;
  for (auto &[storedName, tensor] : stored) {
    std::string name = storedName.substr(storedName.starts_with("model.") ? std::size("model") : 0);
    for (auto [theirs, ours] : renamings)
      if (size_t place = name.find(theirs); place != std::string::npos)
        name.replace(place, theirs.size(), ours);
    // SigLIP's pooling head is no part of Gemma.
    if ((name.starts_with("v.") || name.starts_with("mm.")) && !name.starts_with("v.head."))
      weights.emplace(name, std::move(tensor));
  }
  return weights;
}

/// Gemma's norm multiplies by one plus its weight.
void addOneToNorm(VisionTower &tower) {
  auto norm = tower.weights.find("mm.soft_emb_norm.weight");
  if (norm == tower.weights.end() || norm->second.shape != std::vector{tower.width})
    return;
  std::vector<float> values = norm->second.decodeAll();
  for (float &value : values)
    value += 1;
  norm->second = makeTensor({tower.width}, std::move(values));
}

/// The defaults are those of transformers' SiglipVisionConfig and Gemma3Config.
Status readSizes(const Metadata &config, VisionTower &tower) {
  KeyReader keys(config, "", {});
  tower.imageSize = keys.count("vision_config.image_size", 224, VisionTower::maxImageSize);
  tower.patchSize = keys.count("vision_config.patch_size", 16, tower.imageSize);
  tower.width = keys.count("vision_config.hidden_size", 768);
  tower.hiddenWidth = keys.count("vision_config.intermediate_size", 3072);
  tower.heads = keys.count("vision_config.num_attention_heads", 12);
  tower.layers = keys.count("vision_config.num_hidden_layers", 12, KeyReader::maxLayers);
  tower.epsilon = keys.positive("vision_config.layer_norm_eps", 1e-6);
  keys.choice("vision_config.hidden_act",
              std::array<std::string_view, 2>{"gelu_pytorch_tanh", "gelu_new"});
  keys.requireNeutral("vision_config.num_channels", 3.0);
  for (const char *key : {"image_token_id", "image_token_index"})
    if (keys.has(key))
      tower.placeholder = keys.countOrZero(key);

  int64_t tokens = keys.count("mm_tokens_per_image", 256);
  int64_t side = std::lround(std::sqrt(tokens)), patches = tower.imageSize / tower.patchSize;
  if (side * side != tokens || patches % side != 0)
    keys.refuse("mm_tokens_per_image",
                fmt::format("is {}, which is no square that {} by {} patches pool into", tokens,
                            patches, patches));
  tower.pooling = patches / side;
  return keys.status();
}

Status readProcessing(const Metadata &settings, const std::string &prefix, VisionTower &tower) {
  constexpr int64_t bilinear = 2, bicubic = 3;
  KeyReader keys(settings, prefix, {});
  for (const char *key : {"size.height", "size.width"})
    if (int64_t size = keys.count(key, tower.imageSize); size != tower.imageSize)
      keys.refuse(key, fmt::format("is {}, but the encoder takes {}", size, tower.imageSize));
  int64_t filter = keys.get<int64_t>("resample", bilinear);
  if (filter != bilinear && filter != bicubic)
    keys.refuse("resample", fmt::format("is {}; expected 2 (bilinear) or 3 (bicubic)", filter));
  tower.resamplesBicubic = filter == bicubic;
  tower.byteScale =
      keys.get<bool>("do_rescale", true) ? keys.positive("rescale_factor", tower.byteScale) : 1;
  if (keys.get<bool>("do_normalize", true)) {
    tower.means = keys.get<std::vector<double>>("image_mean", tower.means);
    tower.deviations = keys.get<std::vector<double>>("image_std", tower.deviations);
  } else {
    tower.means.assign(3, 0);
    tower.deviations.assign(3, 1);
  }
  keys.requireNeutral("do_resize", true);
  keys.requireNeutral("do_pan_and_scan", false);
  return keys.status();
}

/// Newer versions of transformers keep the settings within the processor's, and prefer those.
Status findProcessing(const fs::path &folder, VisionTower &tower) {
  for (auto [name, prefix] : {std::pair("processor_config.json", "image_processor."),
                              std::pair("preprocessor_config.json", "")}) {
    if (std::error_code absent; !fs::exists(folder / name, absent))
      continue;
    INGOT_ASSIGN(Config config, readConfig(folder / name));
    tower.inputs.push_back(folder / name);
    auto first = config.entries.lower_bound(prefix);
    if (first != config.entries.end() && first->first.starts_with(prefix))
      return readProcessing({(folder / name).string(), config.entries}, prefix, tower);
  }
  return {};
}

} // namespace

Result<std::optional<VisionTower>> readFolderTower(const fs::path &folder) {
  if (std::error_code absent; !fs::exists(folder / "config.json", absent))
    return std::nullopt;
  INGOT_ASSIGN(Config config, readConfig(folder / "config.json"));
  Metadata metadata((folder / "config.json").string(), config.entries);
  if (metadata.get<std::string>("model_type").value_or("") != "gemma3")
    return std::nullopt;
  INGOT_ASSIGN(WeightFiles stored, readSafetensors(folder));
  VisionTower tower;
  tower.path = folder;
  tower.weights = takeTensors(std::move(stored.weights));
  if (tower.weights.empty())
    return std::nullopt;
  tower.inputs = std::move(stored.inputs);
  tower.inputs.push_back(folder / "config.json");
  INGOT_TRY(readSizes(metadata, tower));
  INGOT_TRY(findProcessing(folder, tower));
  addOneToNorm(tower);
  return tower;
}

} // namespace ingot
