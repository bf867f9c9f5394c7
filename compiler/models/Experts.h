// The mixture of experts as a building block: its keys, its tensors and its op.
#pragma once

#include "compiler/models/LayerBuilder.h"

namespace ingot {

struct ExpertSettings {
  int64_t count;
  int64_t choices;
  int64_t feedForwardLength;
  /// The chosen experts' weights add up to 1.
  bool normalized = true;
  /// That of one more expert, which every token takes behind a sigmoid gate; 0 if there is none.
  int64_t sharedLength = 0;
};

/// `usualLength` stands in for an absent `expert_feed_forward_length`.
ExpertSettings readGgufExperts(KeyReader &keys, std::optional<int64_t> usualLength = std::nullopt);
ExpertSettings readFolderExperts(KeyReader &keys, std::string_view choicesKey);

/// What the folders of Qwen's mixtures call their routers and experts.
std::vector<ModuleName> qwenExpertModules();

/// Gathers a folder's matrices `mlp.experts.E.gate_proj` and so on into GGUF's stacks.
Status stackFolderExperts(ModelDescription &model, int64_t count);

/// Marks the residual stream that a router reads. Rounding may swap two experts whose logits are
/// close, so a self-test must route the reference's own values.
void checkpointBeforeRouter(LayerBuilder &b, mlir::Value residual);

/// Gated feed-forward networks on `x`, chosen by the layer's router from `routerInput`.
mlir::Value mixExperts(LayerBuilder &b, mlir::Value x, mlir::Value routerInput,
                       const ExpertSettings &settings, Activation activation);

} // namespace ingot
