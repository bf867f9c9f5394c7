#include "artifact/Lift.h"

#include "artifact/Batch.h"

#include <map>

namespace ingot::artifact {
namespace {

/// Format 1 had kinds of argument for what are now inputs. The first two took a cache group.
constexpr schema::ArgumentKind poolKind{5};
constexpr schema::ArgumentKind pageTableKind{6};
constexpr schema::ArgumentKind stateKind{7};

/// Gives one GPU's decoder an input for each pool, page table and state that it uses.
class DecoderLift {
public:
  DecoderLift(const schema::DecoderT &decoder, const schema::RankT &rank,
              schema::EntryPointT &entry)
      : decoder(decoder), rank(rank), entry(entry) {
    for (size_t index = 0; index < entry.dimensions.size(); ++index)
      dimensions.emplace(entry.dimensions[index], index);
  }

  Status run() {
    for (const auto &variant : entry.variants) {
      for (const auto &launch : variant->launches)
        for (const auto &argument : launch->arguments)
          INGOT_TRY(rewrite(*argument));
      for (const auto &checkpoint : variant->checkpoints)
        if (checkpoint->location)
          INGOT_TRY(rewrite(*checkpoint->location));
    }
    return {};
  }

private:
  /// The decoder had the sizes, unless it was split: then each GPU had its own.
  bool isSplit() const { return decoder.split != schema::Split::None; }

  Status rewrite(schema::ArgumentT &argument) {
    if (argument.kind == stateKind) {
      if (decoder.state_bytes == 0)
        return fail("a launch refers to recurrent state, and the model has none");
      pointAt(argument, std::string(batch::state), std::string(batch::states),
              isSplit() ? rank.retired_state_bytes : decoder.state_bytes);
      return {};
    }
    if (argument.kind != poolKind && argument.kind != pageTableKind)
      return {};

    uint32_t index = argument.index;
    if (index >= decoder.cache_groups.size() ||
        (isSplit() && index >= rank.retired_page_bytes.size()))
      return fail("a launch refers to cache group {}, which has no size", index);
    const schema::CacheGroupT &group = *decoder.cache_groups[index];
    auto numbered = [&](std::string_view prefix) { return fmt::format("{}{}", prefix, index); };
    if (argument.kind == poolKind) {
      pointAt(argument, numbered(batch::poolPrefix), numbered(batch::pagesPrefix),
              isSplit() ? rank.retired_page_bytes[index] : group.page_bytes);
      return {};
    }
    // Validation refuses a page without tokens.
    int64_t pages =
        batch::pagesPerSequence(decoder.context_length, std::max(group.page_tokens, 1U));
    pointAt(argument, numbered(batch::pageTablePrefix), std::string(batch::slots),
            pages * sizeof(int32_t));
    return {};
  }

  /// The input has `count` items of `itemBytes`.
  void pointAt(schema::ArgumentT &argument, const std::string &name, const std::string &count,
               uint64_t itemBytes) {
    auto [input, isNew] = inputs.emplace(name, entry.inputs.size());
    argument.kind = schema::ArgumentKind::Input;
    argument.index = input->second;
    if (!isNew)
      return;
    auto [dimension, isAdded] = dimensions.emplace(count, entry.dimensions.size());
    if (isAdded)
      entry.dimensions.push_back(count);
    schema::BufferT &buffer = *entry.inputs.emplace_back(std::make_unique<schema::BufferT>());
    buffer.name = name;
    buffer.bytes = std::make_unique<schema::ExpressionT>();
    buffer.bytes->terms = {{schema::Operator::Dimension, dimension->second},
                           {schema::Operator::Constant, static_cast<int64_t>(itemBytes)},
                           {schema::Operator::Multiply, 0}};
  }

  const schema::DecoderT &decoder;
  const schema::RankT &rank;
  schema::EntryPointT &entry;
  /// Positions by name; of the inputs, only those that were added.
  std::map<std::string, int64_t> dimensions;
  std::map<std::string, uint32_t> inputs;
};

} // namespace

Status lift(schema::HeaderT &header, uint32_t version) {
  // Format 2 also added fields, whose absence says nothing.
  if (version > 1 || !header.decoder)
    return {};
  for (const auto &target : header.targets)
    for (const auto &rank : target->ranks)
      for (const auto &entry : rank->entry_points)
        if (entry->name == batch::entryPoint)
          INGOT_TRY(DecoderLift(*header.decoder, *rank, *entry).run());
  return {};
}

} // namespace ingot::artifact
