#include "runtime/rank/StepInputs.h"

#include "runtime/feed/FeedArguments.h"

#include <cstring>

namespace ingot {

using Uploads = std::vector<Upload>;

/// Adds `count` elements of the buffer's host side, starting at element `first`.
template <class T>
static void addElements(Uploads &uploads, const StagedBuffer &buffer, int64_t first,
                        int64_t count) {
  if (count > 0)
    uploads.push_back({buffer.device.address() + first * sizeof(T),
                       std::as_bytes(buffer.hostAs<T>().subspan(first, count))});
}

Status clearInputs(driver::Device &device, const DeviceMemory &memory) {
  for (const StagedBuffer &table : memory.pageTables) {
    std::ranges::fill(table.hostAs<Page>(), absentPage);
    INGOT_TRY(device.copyToDevice(table.device.address(), table.host.bytes()));
  }
  return device.synchronize();
}

template <class T>
static void addAll(Uploads &uploads, const StagedBuffer &buffer, const std::vector<T> &values) {
  std::ranges::copy(values, buffer.hostAs<T>().begin());
  addElements<T>(uploads, buffer, 0, std::ssize(values));
}

/// For an input that no kernel writes. Most are the same for many steps.
template <class T>
static void addIfChanged(Uploads &uploads, StagedBuffer &buffer, const std::vector<T> &values) {
  auto bytes = std::as_bytes(std::span(values));
  if (bytes.empty())
    return;
  bool isSame = bytes.size() <= buffer.sentBytes &&
                std::memcmp(bytes.data(), buffer.host.bytes().data(), bytes.size()) == 0;
  if (isSame)
    uploads.push_back(
        {buffer.device.address(), buffer.host.bytes().first(bytes.size()), /*isRepeated=*/true});
  else
    addAll(uploads, buffer, values);
  buffer.sentBytes = std::max(buffer.sentBytes, bytes.size());
}

static void editPageTables(Uploads &uploads, const schema::DecoderT &decoder,
                           const DeviceMemory &memory, std::span<const PageTableEdit> edits) {
  // Neighbouring entries share a copy.
  struct Run {
    int32_t group;
    int64_t first;
    int64_t count;
  };
  std::vector<Run> runs;
  for (const PageTableEdit &edit : edits) {
    int64_t width = batch::pagesPerSequence(decoder.context_length,
                                            decoder.cache_groups[edit.group]->page_tokens);
    int64_t entry = edit.slot * width + edit.index;
    memory.pageTables[edit.group].hostAs<Page>()[entry] = edit.page;
    if (!runs.empty() && runs.back().group == edit.group &&
        runs.back().first + runs.back().count == entry)
      ++runs.back().count;
    else
      runs.push_back({edit.group, entry, 1});
  }
  if (runs.size() > maxUploads / 2) {
    for (const StagedBuffer &table : memory.pageTables)
      uploads.push_back({table.device.address(), table.host.bytes()});
    return;
  }
  for (const Run &run : runs)
    addElements<Page>(uploads, memory.pageTables[run.group], run.first, run.count);
}

static Status send(driver::Device &device, const Uploads &uploads) {
  for (const Upload &upload : uploads)
    if (!upload.isRepeated)
      INGOT_TRY(device.copyToDevice(upload.address, upload.bytes));
  return {};
}

static void addDraws(Uploads &uploads, DeviceMemory &memory, const ResultLayout &layout) {
  addIfChanged(uploads, memory.draws, layout.draws);
  addIfChanged(uploads, memory.adjustments, layout.adjustments);
  if (memory.plan.extras != 0)
    addIfChanged(uploads, memory.extras, layout.extras);
  for (size_t draw = 0; memory.plan.extras != 0 && draw < layout.masks.size(); ++draw) {
    std::span<const uint32_t> mask = layout.masks[draw];
    std::ranges::copy(mask, memory.masks.hostAs<uint32_t>().subspan(draw * mask.size()).begin());
    addElements<uint32_t>(uploads, memory.masks, draw * mask.size(), std::ssize(mask));
  }
}

Status copyDraws(driver::Device &device, DeviceMemory &memory, const ResultLayout &layout) {
  Uploads uploads;
  addDraws(uploads, memory, layout);
  return send(device, uploads);
}

static Status copyStates(driver::Device &device, const DecoderProgram &program,
                         const DeviceMemory &memory, const StepLayout &layout) {
  auto copy = [&](const driver::DeviceBuffer &to, const driver::DeviceBuffer &from,
                  StateCopy places, uint64_t bytes) {
    return bytes == 0 ? Status()
                      : device.copyOnDevice(to.address() + places.to * bytes,
                                            from.address() + places.from * bytes, bytes);
  };
  for (StateCopy places : layout.copies) {
    INGOT_TRY(copy(memory.states, memory.states, places, program.stateBytes));
    INGOT_TRY(
        copy(memory.followerStates, memory.followerStates, places, program.drafterStateBytes));
    INGOT_TRY(copy(memory.remembered, memory.remembered, places, program.rememberedBytes));
  }
  for (int64_t index = 0; layout.shape.stages.drafts && index < layout.shape.sequences; ++index) {
    int64_t slot = layout.rows[layout.starts[index]].slot;
    INGOT_TRY(
        copy(memory.drafterStates, memory.followerStates, {slot, slot}, program.drafterStateBytes));
  }
  return {};
}

Result<Uploads> copyInputs(driver::Device &device, const DecoderProgram &program,
                           DeviceMemory &memory, const StepLayout &layout) {
  Uploads uploads;
  addAll(uploads, memory.tokenRows, layout.rows);
  addIfChanged(uploads, memory.sequenceStarts, layout.starts);
  addIfChanged(uploads, memory.outputRows, layout.outputs);
  editPageTables(uploads, *program.decoder, memory, layout.edits);
  if (layout.results && program.sampler)
    addDraws(uploads, memory, *layout.results);
  if (layout.shape.isRound && program.sampler) {
    std::vector<uint32_t> endTokens = layout.endTokens;
    endTokens.resize(feed::maxEndTokens, UINT32_MAX);
    addIfChanged(uploads, memory.endTokens, endTokens);
  }
  INGOT_TRY(send(device, uploads));
  INGOT_TRY(copyStates(device, program, memory, layout));
  return uploads;
}

} // namespace ingot
