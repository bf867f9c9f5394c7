// How an architecture's files differ from the usual, as each file in compiler/models states it.
#pragma once

#include "compiler/description/Hyperparameters.h"
#include "compiler/description/JoinedTensors.h"
#include "compiler/description/KeyReader.h"

namespace ingot {

struct FolderSettings;

/// One `model_type` of config.json.
struct FolderType {
  std::string_view modelType;
  /// What transformers assumes for keys that config.json omits. The keys for windows, the scores'
  /// scale and the logits' cap count only in a type that has a default for them.
  Metadata::Entries defaults;
  /// Where a multimodal config.json keeps the text model's keys, such as "text_config.".
  std::string_view keyPrefix;
  /// If set, only a config.json with this key is of the type, whatever else has its `modelType`.
  std::string_view markingKey;
};

/// A module, whose tensors keep their ".weight" or ".bias", or else one tensor's whole name. Those
/// of a layer are without "blk.N." and "model.layers.N.".
struct ModuleName {
  std::string_view gguf;
  std::string_view folder;
};

struct Conventions {
  /// As GGUF's `general.architecture` has it.
  std::string_view architecture;
  /// Whether its files hold no model, but a drafter that works on another's rows.
  bool onlyDrafts = false;
  NormKind norm = NormKind::Rms;
  bool hasRope = true;
  /// What llama.cpp assumes for keys that a GGUF omits, without the architecture's prefix.
  Metadata::Entries ggufDefaults;
  /// Runs after the usual keys are read. A key that it reads or ignores is no longer refused.
  void (*readGgufKeys)(KeyReader &keys, Hyperparameters &model) = nullptr;

  std::vector<FolderType> folderTypes;
  /// This architecture's names for the usual keys of config.json.
  KeyReader::Aliases folderKeyAliases;
  /// The key of config.json that names the activation, and the values that name the one built.
  std::string_view activationKey = "hidden_act";
  std::vector<std::string_view> activationNames = {"silu", "swish"};
  /// The feed-forward length over the model's width, where config.json may leave the former out.
  std::optional<int64_t> feedForwardRatio;
  /// Whether transformers heeds `partial_rotary_factor` in a rope of any type.
  bool hasPartialRope = false;
  /// Whether `layer_types` may hold "linear_attention".
  bool hasRecurrentLayers = false;
  /// As `readGgufKeys`, but the layers have no rope yet, so it may still change their head sizes.
  void (*readFolderKeys)(KeyReader &keys, FolderSettings &settings) = nullptr;

  /// What a folder puts before the names of all tensors but the output's, and before a layer's.
  std::string_view folderPrefix = "model.";
  std::string_view folderLayerPrefix = "layers.";
  /// Only modules that are not named as in Llama.
  std::vector<ModuleName> outerModules;
  std::vector<ModuleName> layerModules;
  /// Tensors that are no part of the text model: how their names start, or end if a dot is first.
  std::vector<std::string_view> ignoredFolderTensors;
  /// How those start that are not even read, since no weight has their type.
  std::string_view unreadFolderPrefix;
  /// How the names of a folder's draft layer start.
  std::string_view folderDraftPrefix;
  /// A folder's rope pairs the two halves of a head. GGUF has Q and K rows in adjacent pairs.
  bool ggufInterleavesHeads = false;
  /// A folder's norms multiply by 1 + weight. GGUF has the sum.
  bool ggufAddsOneToNorms = false;
  /// Does whatever else llama.cpp's converter does, to tensors that have GGUF's names already.
  Status (*convertFolderTensors)(ModelDescription &model) = nullptr;

  /// The projections of a layer that either format may hold as one. They are split first.
  Joinings joinings = usualJoinings;
  /// Puts the tensors of either format into the form that the builder takes.
  Status (*prepareTensors)(ModelDescription &model) = nullptr;
};

} // namespace ingot
