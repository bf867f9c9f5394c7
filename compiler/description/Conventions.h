// What an architecture's files leave unsaid, as data that each file in compiler/models supplies.
#pragma once

#include "compiler/gguf/Metadata.h"

namespace ingot {

/// One `model_type` of config.json.
struct FolderType {
  std::string_view modelType;
  /// What transformers assumes for keys that config.json omits.
  Metadata::Entries defaults;
  /// Where a multimodal config.json keeps the text model's keys, such as "text_config.".
  std::string_view keyPrefix;
};

/// A module of a layer, without "blk.N." or "model.layers.N.".
struct ModuleName {
  std::string_view gguf;
  std::string_view folder;
};

struct Conventions {
  /// As GGUF's `general.architecture` has it.
  std::string_view architecture;
  /// What llama.cpp assumes for keys that a GGUF omits, without the architecture's prefix.
  Metadata::Entries ggufDefaults;

  std::vector<FolderType> folderTypes;
  /// The key of config.json that names the activation, and the values that name the one built.
  std::string_view activationKey;
  std::vector<std::string_view> activationNames;
  /// Projections and the norm before attention are named alike everywhere, and are not listed.
  std::vector<ModuleName> layerModules;
  /// A folder's rope pairs the two halves of a head. GGUF has Q and K rows in adjacent pairs.
  bool ggufInterleavesHeads = false;
  /// A folder's norms multiply by 1 + weight. GGUF has the sum.
  bool ggufAddsOneToNorms = false;
};

} // namespace ingot
