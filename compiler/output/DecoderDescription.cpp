#include "compiler/output/DecoderDescription.h"

#include "codegen/serialize/Tables.h"
#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot {
namespace {

flatbuffers::Optional<uint32_t> toField(std::optional<int64_t> value) {
  return value ? flatbuffers::Optional<uint32_t>(*value) : flatbuffers::nullopt;
}

schema::AttentionLayerT describeLayer(llm::AttentionOp attention, int64_t group) {
  schema::AttentionLayerT layer;
  layer.mask = attention.getMask().str();
  if (attention.getPositions() == llm::QueryPositions::FromZero)
    layer.mask += " from_zero";
  layer.score = attention.getScore().str() + (attention.getBias() ? ", bias" : "") +
                (attention.getSinks() ? ", sinks" : "");
  layer.key_format = stringifyEnum(attention.getCache().getType().getK());
  layer.value_format = stringifyEnum(attention.getCache().getType().getV());
  layer.cache_group = group;
  return layer;
}

void describeAttention(ModuleOp module, schema::DecoderT &decoder) {
  SmallVector<llm::Retention> retentions;
  SmallVector<llm::CutRule> rules;
  module.walk([&](llm::AttentionOp attention) {
    size_t group = llm::findCache(attention.getCache()).getPlacementAttr().getGroup();
    retentions.resize(std::max(retentions.size(), group + 1));
    retentions[group].include(attention);
    // What a drafter sees changes only its drafts.
    if (llm::isOfDrafter(attention))
      return;
    for (const llm::CutRule &rule : llm::cutRules(attention))
      if (!llvm::is_contained(rules, rule))
        rules.push_back(rule);
    decoder.has_spans |= attention.getMask().contains(llm::MaskKind::Spans);
    append(decoder.layers, describeLayer(attention, group));
  });

  for (auto function : module.getOps<func::FuncOp>()) {
    int64_t bytes = 0;
    function.walk(
        [&](llm::StatefulOpInterface op) { bytes = op.getPlacementAttr().getSlotBytes(); });
    decoder.state_bytes += function.getName() == llm::drafterName ? 0 : bytes;
  }
  SmallVector<int64_t> pageBytes(retentions.size());
  module.walk([&](llm::CacheOp cache) {
    if (llm::PlacementAttr placement = cache.getPlacementAttr()) {
      int64_t &bytes = pageBytes[placement.getGroup()];
      bytes = std::max(bytes, placement.getOffset() + cache.getType().getPageBytes());
    }
  });
  for (auto [retention, bytes] : llvm::zip(retentions, pageBytes)) {
    schema::CacheGroupT group;
    group.page_tokens = llm::pageTokens;
    group.page_bytes = bytes;
    group.keep_first = retention.first;
    group.keep_last = toField(retention.last);
    append(decoder.cache_groups, group);
  }
  for (const llm::CutRule &rule : rules) {
    schema::CutRuleT stored;
    stored.at_least = toField(rule.atLeast);
    stored.multiples_of.assign(rule.multiplesOf.begin(), rule.multiplesOf.end());
    stored.outside_spans = rule.outsideSpans;
    append(decoder.cut_rules, stored);
  }
}

} // namespace

schema::DecoderT describeDecoder(ModuleOp module) {
  schema::DecoderT decoder;
  decoder.context_length = llm::contextLength(module);
  MLIRContext *context = module.getContext();
  decoder.logit_count = llm::LlmDialect::LogitCountAttrHelper(context).getAttr(module).getInt();
  decoder.vocabulary_size =
      llm::LlmDialect::VocabularySizeAttrHelper(context).getAttr(module).getInt();
  describeAttention(module, decoder);
  if (llm::DraftAttr draft = llm::draftOf(module)) {
    decoder.drafter = std::make_unique<schema::DrafterT>();
    // The dialect has the schema's numbers.
    decoder.drafter->kind = static_cast<schema::DraftKind>(draft.getKind());
    decoder.drafter->most_tokens = draft.getMost();
    decoder.drafter->mask_token = draft.getMaskToken();
    decoder.drafter->logit_count =
        llm::LlmDialect::DraftLogitCountAttrHelper(context).getAttr(module).getInt();
  }
  return decoder;
}

} // namespace ingot
