#include "runtime/engine/ReplayCheck.h"

#include "runtime/engine/ReplayStamp.h"

#include <cstring>

namespace ingot {
namespace {

using namespace std::string_view_literals;
using replay::Receipt;
using replay::Stamp;

constexpr size_t wordBytes = sizeof(uint32_t);

/// One thread reads a piece, so a piece is longer only where the stamp has no room for more.
constexpr size_t shortPieceWords = 64;
static_assert(maxUploads <= replay::maxPieces / 2);

struct CodeObject {
  std::string_view processor;
  std::string_view bytes;
};

constexpr CodeObject codeObjects[] = {
#include "runtime/engine/ReplayCheckCode.inc"
};

Result<StagedBuffer> allocateZeros(driver::Device &device, size_t bytes) {
  StagedBuffer buffer;
  INGOT_ASSIGN(buffer.device, device.allocate(bytes));
  INGOT_ASSIGN(buffer.host, device.allocatePinned(bytes));
  std::ranges::fill(buffer.host.bytes(), std::byte{0});
  INGOT_TRY(device.copyToDevice(buffer.device.address(), buffer.host.bytes()));
  INGOT_TRY(device.synchronize());
  return buffer;
}

/// None, unless the step's kernels accept padding.
replay::Indices indicesOf(const DecoderProgram &program, const DeviceMemory &memory,
                          const StepPlan &plan) {
  if (!program.acceptsPadding(*plan.variant))
    return {};
  return {.rows = memory.inputs[program.tokenRows].device.address(),
          .starts = memory.inputs[program.sequenceStarts].device.address(),
          .outputs = memory.inputs[program.outputRows].device.address(),
          .draws = memory.draws.device.address(),
          .rowCount = static_cast<int>(plan.shape.tokens),
          .startCount = static_cast<int>(plan.shape.sequences + 1),
          .outputCount = static_cast<int>(plan.shape.outputs),
          .drawCount = static_cast<int>(program.sampler ? plan.shape.draws : 0)};
}

uint32_t digestOf(uint32_t number, std::span<const std::byte> bytes) {
  uint32_t digest = number;
  for (size_t offset = 0; offset < bytes.size(); offset += wordBytes) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[offset], wordBytes);
    digest = replay::digestWith(digest, word);
  }
  return digest;
}

} // namespace

Result<ReplayCheck> ReplayCheck::load(driver::Device &device, const DecoderProgram &program,
                                      driver::Communicator *peers) {
  const std::string &processor = device.info().processor;
  const CodeObject *found = std::ranges::find(codeObjects, processor, &CodeObject::processor);
  if (found == std::end(codeObjects))
    return fail("ingot {} does not know {}; use the version that compiled the artifact",
                INGOT_VERSION, processor);
  ReplayCheck check;
  check.gpu = &device;
  check.peers = peers;
  check.rank = peers ? program.rank : 0;
  size_t ranks = peers ? countRanks(*program.header) : 1;
  INGOT_ASSIGN(check.code, device.loadModule(std::as_bytes(std::span(found->bytes))));
  INGOT_ASSIGN(check.begin, device.findFunction(check.code, fmt::format("{}begin", kernelPrefix)));
  INGOT_ASSIGN(check.pad, device.findFunction(check.code, fmt::format("{}pad", kernelPrefix)));
  INGOT_ASSIGN(check.end, device.findFunction(check.code, fmt::format("{}end", kernelPrefix)));
  INGOT_ASSIGN(check.stamp, allocateZeros(device, sizeof(Stamp)));
  INGOT_ASSIGN(check.receipts, allocateZeros(device, ranks * sizeof(Receipt)));
  return check;
}

Status ReplayCheck::surround(const DecoderProgram &program, const DeviceMemory &memory,
                             const StepPlan &plan, const std::function<Status()> &enqueue) {
  // Two compute units share a scalar cache.
  auto groups = static_cast<uint32_t>(std::max(gpu->info().computeUnits / 2, 1));
  driver::LaunchShape shape = {.grid = {groups, 1, 1}, .threads = replay::threads};
  driver::DeviceAddress stampAddress = stamp.device.address();
  driver::DeviceAddress receiptAddress = receipts.device.address() + rank * sizeof(Receipt);
  replay::Indices indices = indicesOf(program, memory, plan);
  std::array<void *, 3> arguments = {&stampAddress, &receiptAddress, &groups};
  std::array<void *, 2> padArguments = {&receiptAddress, &indices};
  INGOT_TRY(gpu->launch(begin, shape, arguments));
  INGOT_TRY(gpu->launch(pad, {.grid = {1, 1, 1}, .threads = 1}, padArguments));
  INGOT_TRY(enqueue());
  return gpu->launch(end, shape, arguments);
}

Status ReplayCheck::sendStamp(std::span<const Upload> uploads) {
  size_t words = 0;
  for (const Upload &upload : uploads)
    words += upload.bytes.size() / wordBytes;
  size_t pieceBytes = std::max(shortPieceWords, words / (replay::maxPieces / 2) + 1) * wordBytes;

  Stamp &sent = stamp.hostAs<Stamp>().front();
  sent.number = ++replays;
  sent.pieceCount = 0;
  for (const Upload &upload : uploads) {
    for (size_t offset = 0; offset < upload.bytes.size(); offset += pieceBytes) {
      auto bytes = upload.bytes.subspan(offset, std::min(pieceBytes, upload.bytes.size() - offset));
      sent.pieces[sent.pieceCount++] = {.address = upload.address + offset,
                                        .words = static_cast<uint32_t>(bytes.size() / wordBytes),
                                        .digest = digestOf(replays, bytes)};
    }
  }
  size_t usedBytes = offsetof(Stamp, pieces) + sent.pieceCount * sizeof(replay::Piece);
  return gpu->copyToDevice(stamp.device.address(), stamp.host.bytes().first(usedBytes));
}

Status ReplayCheck::fetchReceipts() {
  driver::DeviceAddress first = receipts.device.address();
  // To gather moves bits, whatever their type.
  if (peers)
    INGOT_TRY(
        peers->allGather(first + rank * sizeof(Receipt), first, sizeof(Receipt) / sizeof(float)));
  return gpu->copyToHost(receipts.host.bytes(), first);
}

bool ReplayCheck::wasStale() const {
  return std::ranges::any_of(receipts.hostAs<Receipt>(), [&](const Receipt &receipt) {
    return receipt.isStale != 0 || receipt.number != replays;
  });
}

} // namespace ingot
