// DFlash: a few of Qwen3's layers, which draft a whole block of tokens in one step.
//
// Their keys and values of earlier tokens come from some of the target's layers. The block's own
// are appended to those, and every token of the block sees them all.
#include "compiler/models/Architecture.h"

#include <cmath>

using mlir::Value;

namespace ingot {
namespace {

struct DFlashSettings {
  /// With the last token, which the block starts from.
  int64_t blockSize;
  /// The target's layers whose inputs it reads.
  std::vector<int64_t> targetLayers;
  int64_t maskToken = 0;
  std::optional<double> embeddingScale;
  bool isFromFolder = false;
};

DFlashSettings readBlock(KeyReader &keys, Hyperparameters &model, std::string_view sizeKey,
                         std::string_view layersKey, bool isCausal) {
  constexpr size_t mostTaps = 256;
  DFlashSettings own = {keys.count(sizeKey, 16), keys.get<std::vector<int64_t>>(layersKey)};
  if (own.blockSize < 2)
    keys.refuse(sizeKey, "is 1, which leaves no token to draft");
  if (own.targetLayers.empty() || own.targetLayers.size() > mostTaps)
    keys.refuse(layersKey, fmt::format("must list 1 to {} layers", mostTaps));
  for (LayerSettings &layer : model.layers)
    layer.seesAhead = !isCausal;
  return own;
}

void readDFlashGgufKeys(KeyReader &keys, Hyperparameters &model) {
  DFlashSettings own = readBlock(keys, model, "block_size", "target_layers",
                                 keys.get<bool>("attention.causal", false));
  own.embeddingScale = keys.positiveIfSet("embedding_scale");
  // Text has the same position on every axis.
  keys.ignore("rope.dimension_sections");
  model.ownSettings = own;
}

void readDFlashFolderKeys(KeyReader &keys, FolderSettings &settings) {
  auto either = [&](const std::string &key) {
    return keys.has("dflash_config." + key) ? "dflash_config." + key : key;
  };
  bool isCausal = keys.get<bool>("is_causal", keys.get<bool>("dflash_config.causal", false));
  DFlashSettings own = readBlock(keys, settings.hyperparameters, either("block_size"),
                                 either("target_layer_ids"), isCausal);
  // A folder names the layers whose results it reads.
  for (int64_t &layer : own.targetLayers)
    layer = std::min(layer, KeyReader::maxLayers) + 1;
  own.maskToken = keys.countOrZero("dflash_config.mask_token_id");
  own.embeddingScale = keys.positiveIfSet(either("input_embedding_scale"));
  own.isFromFolder = true;
  keys.refuseUnread("dflash_config.");
  settings.hyperparameters.ownSettings = own;
}

Status readMaskToken(ModelDescription &model) {
  if (!model.gguf)
    return {};
  int64_t &token = std::any_cast<DFlashSettings &>(model.hyperparameters.ownSettings).maskToken;
  INGOT_ASSIGN(token, model.gguf->metadata().get<int64_t>("tokenizer.ggml.mask_token_id"));
  return token < 0 ? fail("the mask token is {}", token) : Status();
}

void buildDFlash(DraftBuilder &b) {
  const Hyperparameters &model = b.own.hyperparameters();
  const auto &own = model.own<DFlashSettings>();
  b.requireWidth(model.embeddingLength);
  for (int64_t layer : own.targetLayers)
    if (int64_t count = std::ssize(b.target.hyperparameters().layers); layer < 0 || layer > count)
      b.own.refuse(
          fmt::format("it reads the input of layer {}, and the model has {}", layer, count));

  b.follower([&] {
    auto taps = llvm::map_to_vector(own.targetLayers, [&](int64_t layer) { return b.tap(layer); });
    Value context =
        b.own.rmsNorm(b.own.linearOfJoined(taps, "fc", model.embeddingLength), "enc.output_norm");
    llvm::SmallVector<Value> caches;
    for (int64_t index = 0; index < std::ssize(model.layers); ++index) {
      LayerBuilder layer(b.own, index);
      caches.push_back(qwen3Cache(layer, context));
    }
    return caches;
  });
  auto draft = [&] {
    std::optional<double> scale = own.embeddingScale;
    // llama.cpp's converter writes this into a GGUF.
    if (!scale && own.isFromFolder && b.targetArchitecture().starts_with("gemma"))
      scale = std::sqrt(model.embeddingLength);
    Value x = scale ? b.own.scale(b.embedding(), *scale) : b.embedding();
    return b.head(b.own.rmsNorm(b.own.layers(x, qwen3Layer), "output_norm"));
  };
  b.drafter(llm::DraftKind::Block, draft, own.blockSize - 1, own.maskToken);
}

} // namespace

Architecture dflash() {
  FolderType folder = qwen3().conventions.folderTypes.front();
  folder.markingKey = "dflash_config.mask_token_id";
  return {{.architecture = "dflash",
           .onlyDrafts = true,
           .readGgufKeys = readDFlashGgufKeys,
           .folderTypes = {folder},
           .readFolderKeys = readDFlashFolderKeys,
           .outerModules = {{"fc", "fc"}, {"enc.output_norm", "hidden_norm"}},
           .prepareTensors = readMaskToken},
          nullptr,
          buildDFlash};
}

} // namespace ingot
