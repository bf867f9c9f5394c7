#include "runtime/replay/ReplayCheck.h"

#include "runtime/replay/OwnCode.h"

#include <algorithm>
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

constexpr OwnCode checkCode[] = {
#include "runtime/replay/ReplayCheck.inc"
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

uint32_t digestOf(uint32_t number, std::span<const std::byte> bytes) {
  uint32_t digest = number;
  for (size_t offset = 0; offset < bytes.size(); offset += wordBytes) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[offset], wordBytes);
    digest += replay::digestTerm(offset / wordBytes, word);
  }
  return digest;
}

} // namespace

Result<ReplayCheck> ReplayCheck::load(driver::Device &device, const Peers &peers) {
  ReplayCheck check;
  check.gpu = &device;
  check.peers = peers;
  INGOT_ASSIGN(check.code, loadOwnCode(device, checkCode));
  INGOT_ASSIGN(check.begin, device.findFunction(check.code, fmt::format("{}begin", kernelPrefix)));
  INGOT_ASSIGN(check.pad, device.findFunction(check.code, fmt::format("{}pad", kernelPrefix)));
  INGOT_ASSIGN(check.end, device.findFunction(check.code, fmt::format("{}end", kernelPrefix)));
  INGOT_ASSIGN(check.stamp, allocateZeros(device, sizeof(Stamp)));
  INGOT_ASSIGN(check.receipts, allocateZeros(device, peers.ranks * sizeof(Receipt)));
  return check;
}

driver::DeviceAddress ReplayCheck::ownReceipt() const {
  return receipts.device.address() + peers.rank * sizeof(Receipt);
}

Status ReplayCheck::enqueueComparison(const driver::Function &kernel) {
  // Two compute units share a scalar cache.
  auto groups = static_cast<uint32_t>(std::max(gpu->info().computeUnits / 2, 1));
  driver::DeviceAddress sent = stampAddress();
  driver::DeviceAddress receiptAddress = ownReceipt();
  std::array<void *, 3> arguments = {&sent, &receiptAddress, &groups};
  return gpu->launch(kernel, {.grid = {groups, 1, 1}, .threads = replay::threads}, arguments);
}

Status ReplayCheck::enqueueFirst(replay::Indices indices) {
  INGOT_TRY(enqueueComparison(begin));
  driver::DeviceAddress receiptAddress = ownReceipt();
  std::array<void *, 2> arguments = {&receiptAddress, &indices};
  return gpu->launch(pad, {.grid = {1, 1, 1}, .threads = 1}, arguments);
}

Status ReplayCheck::sendStamp(std::span<const Upload> uploads) {
  size_t words = 0;
  for (const Upload &upload : uploads)
    words += upload.bytes.size() / wordBytes;
  size_t pieceBytes = std::max(shortPieceWords, words / (replay::maxPieces / 2) + 1) * wordBytes;

  Stamp &sent = stamp.hostAs<Stamp>().front();
  sent.number = ++replays;
  sent.pieceCount = 0;
  sent.pieceWords = pieceBytes / wordBytes;
  for (const Upload &upload : uploads) {
    for (size_t offset = 0; offset < upload.bytes.size(); offset += pieceBytes) {
      auto bytes = upload.bytes.subspan(offset, std::min(pieceBytes, upload.bytes.size() - offset));
      sent.pieces[sent.pieceCount++] = {.address = upload.address + offset,
                                        .words = static_cast<uint32_t>(bytes.size() / wordBytes),
                                        .digest = digestOf(replays, bytes)};
    }
  }
  size_t usedBytes = offsetof(Stamp, pieces) + sent.pieceCount * sizeof(replay::Piece);
  return gpu->copyToDevice(stampAddress(), stamp.host.bytes().first(usedBytes));
}

Status ReplayCheck::fetchReceipts() {
  fetched = replays;
  driver::DeviceAddress first = receipts.device.address();
  // To gather moves bits, whatever their type.
  if (peers.communicator)
    INGOT_TRY(peers.communicator->allGather(ownReceipt(), first, sizeof(Receipt) / sizeof(float)));
  return gpu->copyToHost(receipts.host.bytes(), first);
}

bool ReplayCheck::wasStale() const {
  return std::ranges::any_of(receipts.hostAs<Receipt>(), [&](const Receipt &receipt) {
    return receipt.isStale != 0 || receipt.number != fetched;
  });
}

} // namespace ingot
