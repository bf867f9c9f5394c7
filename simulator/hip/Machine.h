// The state of the simulated machine, and the way into it that every exported call takes.
#pragma once

#include "simulator/Memory.h"
#include "simulator/hip/Calls.h"
#include "simulator/hip/Objects.h"
#include "simulator/hip/Settings.h"

#include <type_traits>
#include <utility>

// A definition that disagrees with the list is a compile error.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define INGOT_SIM_DECLARE(name, ...) extern "C" std::type_identity_t<__VA_ARGS__> name;
INGOT_SIM_HIP_CALLS(INGOT_SIM_DECLARE)
#undef INGOT_SIM_DECLARE

namespace ingot::sim::hip {

/// A number that no other handle of the process has had, so a stale handle is always noticed.
void *newHandle();

template <class T>
class HandleTable {
public:
  explicit HandleTable(const char *noun) : noun(noun) {}

  void *add(std::shared_ptr<T> object) {
    return objects.emplace(newHandle(), std::move(object)).first->first;
  }

  Answer<std::shared_ptr<T>> find(void *handle) const {
    auto entry = objects.find(handle);
    if (entry == objects.end())
      return refuse(Code::InvalidHandle, "the {} was destroyed or never created", noun);
    return entry->second;
  }

  void remove(void *handle) { objects.erase(handle); }
  bool empty() const { return objects.empty(); }
  const std::map<void *, std::shared_ptr<T>> &all() const { return objects; }

private:
  const char *noun;
  std::map<void *, std::shared_ptr<T>> objects;
};

struct Gpu {
  GpuSettings settings;
  uint64_t allocatedBytes = 0;
  std::shared_ptr<Stream> nullStream;
  /// The streams with unfinished work, destroyed ones included, in the order of their latest use.
  std::vector<std::shared_ptr<Stream>> busyStreams;
  std::set<int> enabledPeers;
  /// Once queued work has failed, everything that needs this GPU gives the same answer.
  Outcome health;
  /// These two are kept only for INGOT_SIM_STALE_REPLAY. The copies are those from the host.
  uint64_t replays = 0;
  std::vector<Overwritten> copies;
  /// CUDA's primary context, and how often it is retained.
  void *context = newHandle();
  unsigned contextHolders = 0;

  uint64_t freeBytes() const;
};

struct Machine {
  explicit Machine(Settings settings);

  Settings settings;
  std::vector<Gpu> gpus;
  /// HIP sees this many, and CUDA the rest.
  int amdGpus = 0;
  bool hasStartedCuda = false;
  Memory memory;
  /// The GPU of each device allocation, by allocation id.
  std::map<uint64_t, int> owners;

  HandleTable<Stream> streams{"stream"};
  HandleTable<Event> events{"event"};
  HandleTable<Module> modules{"module"};
  HandleTable<Function> functions{"function"};
  HandleTable<Graph> graphs{"graph"};
  HandleTable<Graph> executableGraphs{"executable graph"};
  HandleTable<rccl::Communicator> communicators{"communicator"};
  std::vector<std::shared_ptr<Capture>> captures;

  uint64_t allocationCalls = 0;
  uint64_t launchCalls = 0;
  /// Grows whenever queued work gets further.
  uint64_t progress = 0;
  /// The threads in `pause`. The machine must outlive their calls.
  unsigned pausedThreads = 0;

  /// Sleeps for a moment without the simulator's lock, so other threads may change anything.
  void pause();

  /// Refuses an allocation of another GPU, unless `gpu` has peer access to that one.
  Outcome checkReachable(int gpu, uint64_t allocationId, Code code, std::string_view user) const;

  /// Of those that HIP sees.
  Outcome checkGpuIndex(int index) const;
  /// Refuses an object that belongs to another GPU than the thread's current one.
  Outcome checkCurrent(int gpu, const char *noun) const;

  /// The object behind a handle, which must belong to the current GPU.
  template <class T>
  Answer<std::shared_ptr<T>> findCurrent(const HandleTable<T> &table, void *handle,
                                         const char *noun) const {
    INGOT_SIM_GET(object, table.find(handle));
    INGOT_SIM_CHECK(checkCurrent(object->gpu, noun));
    return object;
  }

  /// A null handle means the current GPU's null stream.
  Answer<std::shared_ptr<Stream>> findStream(void *handle) const;

  /// The calling thread's GPU, which starts as 0.
  int current() const;
  void setCurrent(int index) const;

private:
  /// Tells a thread's choice of GPU from one that it made on an earlier machine.
  void *identity = newHandle();
};

/// Runs `body` under the simulator's one lock and returns its HIP code. Keeps the reason for a
/// refusal, under the name `call`, for ingotSimLastFault. `machine` is null until it is started.
int enterUnstarted(const char *call,
                   const std::function<Outcome(std::unique_ptr<Machine> &machine)> &body);

/// The same on the machine that the environment describes, which must have a GPU.
int enter(const char *call, const std::function<Outcome(Machine &)> &body);

/// Runs `call`, whose refusal is printed under `name` in place of its own.
int callUnderName(const char *name, const std::function<int()> &call);

/// Keeps the reason for ingotSimLastFault, and prints it unless that is turned off.
void reportFault(const char *call, const std::string &reason);

const std::string &lastFault();
void setPrintFaults(bool enabled);

inline uint64_t addressOf(const void *pointer) { return reinterpret_cast<uint64_t>(pointer); }

} // namespace ingot::sim::hip
