#include "support/MappingGuard.h"

#include <csignal>
#include <map>
#include <memory>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

namespace ingot {
namespace {

struct Mapping {
  std::filesystem::path file;
  FileState state;
  bool lostBytes = false;
};

struct Guard {
  /// The handler may take it: a fault interrupts a thread that reads a mapping, and none does that
  /// while it holds this.
  std::mutex mutex;
  std::map<uintptr_t, std::shared_ptr<Mapping>> mappings;
  std::shared_ptr<Mapping> firstLoss;
  bool isInstalled = false;
  struct sigaction earlierAction = {};
  uintptr_t pageBytes = sysconf(_SC_PAGESIZE);
};

/// It is never destroyed, since a mapping may outlive `main`.
Guard &theGuard() {
  static auto *guard = new Guard;
  return *guard;
}

uintptr_t startOf(std::span<const std::byte> bytes) {
  return reinterpret_cast<uintptr_t>(bytes.data());
}

/// Returns whether the address is in a guarded mapping, whose rest now reads as zeros.
bool fillWithZeros(uintptr_t address) {
  Guard &guard = theGuard();
  std::scoped_lock lock(guard.mutex);
  auto after = guard.mappings.upper_bound(address);
  if (after == guard.mappings.begin())
    return false;
  const auto &[start, mapping] = *std::prev(after);
  uintptr_t page = address - address % guard.pageBytes, end = start + mapping->state.size;
  if (page >= end || mmap(reinterpret_cast<void *>(page), end - page, PROT_READ,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
    return false;
  mapping->lostBytes = true;
  if (!guard.firstLoss)
    guard.firstLoss = mapping;
  return true;
}

void onBusError(int signal, siginfo_t *info, void *context) {
  if (info->si_code == BUS_ADRERR && fillWithZeros(reinterpret_cast<uintptr_t>(info->si_addr)))
    return;
  struct sigaction earlier = theGuard().earlierAction;
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    sigaction(signal, &earlier, nullptr);
    raise(signal);
  } else if (earlier.sa_flags & SA_SIGINFO) {
    earlier.sa_sigaction(signal, info, context);
  } else {
    earlier.sa_handler(signal);
  }
}

Status check(const Mapping &mapping) {
  const FileState &before = mapping.state;
  std::optional<FileState> now = stateOf(mapping.file);
  if (now && now->identity == before.identity &&
      (now->size != before.size || now->modifiedAt != before.modifiedAt))
    return failAsChanged(mapping.file, before);
  if (mapping.lostBytes)
    return fail("cannot read {}: it was cut short while it was being read, or its disk failed",
                mapping.file.string());
  return {};
}

} // namespace

void guardMapping(std::span<const std::byte> bytes, const std::filesystem::path &file,
                  const FileState &state) {
  Guard &guard = theGuard();
  std::scoped_lock lock(guard.mutex);
  guard.mappings[startOf(bytes)] = std::make_shared<Mapping>(Mapping{file, state});
  if (std::exchange(guard.isInstalled, true))
    return;
  struct sigaction action = {};
  action.sa_sigaction = onBusError;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &guard.earlierAction);
}

void releaseMapping(std::span<const std::byte> bytes) {
  Guard &guard = theGuard();
  std::scoped_lock lock(guard.mutex);
  guard.mappings.erase(startOf(bytes));
  // libingot may be unloaded next. But a handler that came after this one stays, and may call it.
  struct sigaction current = {};
  if (guard.mappings.empty() && sigaction(SIGBUS, nullptr, &current) == 0 &&
      current.sa_sigaction == onBusError) {
    sigaction(SIGBUS, &guard.earlierAction, nullptr);
    guard.isInstalled = false;
  }
}

Status checkMapping(std::span<const std::byte> bytes) {
  Guard &guard = theGuard();
  std::scoped_lock lock(guard.mutex);
  auto found = guard.mappings.find(startOf(bytes));
  return found == guard.mappings.end() ? Status() : check(*found->second);
}

Status checkNoBytesLost() {
  Guard &guard = theGuard();
  std::scoped_lock lock(guard.mutex);
  return guard.firstLoss ? check(*guard.firstLoss) : Status();
}

} // namespace ingot
