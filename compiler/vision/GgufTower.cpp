// Reads the image encoder that llama.cpp keeps in an mmproj file.
#include "compiler/description/Extensions.h"
#include "compiler/description/KeyReader.h"
#include "compiler/vision/VisionTower.h"
#include "formats/gguf/GgufFile.h"

namespace ingot {
namespace {

void readKeys(KeyReader &keys, VisionTower &tower) {
  const char *projector = keys.has("projector_type") ? "projector_type" : "vision.projector_type";
  if (auto type = keys.get<std::string>(projector); type != "gemma3")
    keys.refuse(projector, fmt::format("is '{}'; only gemma3 is supported", type));
  if (!keys.get<bool>("use_gelu", false))
    keys.refuse("use_gelu", "is not true, and only that activation is supported");
  keys.requireNeutral("use_silu", false);

  tower.imageSize = keys.count("vision.image_size", std::nullopt, VisionTower::maxImageSize);
  tower.patchSize = keys.count("vision.patch_size", std::nullopt, tower.imageSize);
  tower.width = keys.count("vision.embedding_length");
  tower.hiddenWidth = keys.count("vision.feed_forward_length");
  tower.heads = keys.count("vision.attention.head_count");
  tower.layers = keys.count("vision.block_count", std::nullopt, KeyReader::maxLayers);
  tower.pooling = keys.count("vision.projector.scale_factor", 4);
  tower.epsilon = keys.positive("vision.attention.layer_norm_epsilon");
  tower.means = keys.get<std::vector<double>>("vision.image_mean");
  tower.deviations = keys.get<std::vector<double>>("vision.image_std");
  // The projection's own shape says this.
  keys.ignore("vision.projection_dim");
  keys.refuseUnread("vision.");
}

/// The first converters called the wider layer "down". As in llama.cpp, its shape tells.
void mendSwappedLayers(VisionTower &tower) {
  for (int64_t layer = 0; layer < tower.layers && tower.hiddenWidth != tower.width; ++layer) {
    auto find = [&](const char *name, const char *suffix) {
      return tower.weights.find(fmt::format("v.blk.{}.ffn_{}.{}", layer, name, suffix));
    };
    auto end = tower.weights.end();
    if (auto down = find("down", "weight"); down == end || down->second.columns() != tower.width)
      continue;
    for (const char *suffix : {"weight", "bias"})
      if (find("up", suffix) != end && find("down", suffix) != end)
        std::swap(find("up", suffix)->second, find("down", suffix)->second);
  }
}

} // namespace

Result<VisionTower> readMmproj(const std::filesystem::path &path) {
  INGOT_ASSIGN(GgufFile file, GgufFile::open(path));
  INGOT_ASSIGN(auto architecture, file.metadata().get<std::string>("general.architecture"));
  if (architecture != "clip")
    return fail("--mmproj: {} is a {} model, not an image encoder; those are usually called "
                "mmproj-*.gguf",
                path.string(), architecture);
  INGOT_TRY(refuseExtensionKeys(file.metadata()));
  VisionTower tower;
  tower.path = path;
  tower.inputs = file.paths();
  KeyReader keys(file.metadata(), "clip.", {});
  readKeys(keys, tower);
  INGOT_TRY(keys.status());
  INGOT_ASSIGN(tower.weights, file.weights());
  mendSwappedLayers(tower);
  return tower;
}

} // namespace ingot
