#include "runtime/driver/Cluster.h"

#include "runtime/driver/SharedLibrary.h"

#include <array>
#include <charconv>
#include <chrono>
#include <thread>

namespace ingot::driver {
namespace {

using namespace std::chrono_literals;

constexpr int threadSerialized = 2;
constexpr std::uintptr_t mpichWorld = 0x44000000;
constexpr std::uintptr_t mpichByte = 0x4c00010d;
/// MPI counts in an int.
constexpr std::size_t largestPiece = std::size_t{1} << 30;

Status checkMpi(int code, std::string_view action) {
  return code == 0 ? Status() : fail("{} failed with MPI error {}", action, code);
}

std::vector<std::string> mpiLibraries() {
  if (auto named = environmentValue("INGOT_MPI_LIBRARY"))
    return {*named};
  // Another MPI's library would not find the other processes.
  if (environmentValue("OMPI_COMM_WORLD_SIZE"))
    return {"libmpi.so.40"};
  if (environmentValue("PMI_SIZE"))
    return {"libmpich.so.12", "libmpi.so.12"};
  return {"libmpi.so.40", "libmpich.so.12", "libmpi.so.12"};
}

} // namespace

bool Cluster::isLaunched() {
  for (const char *variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"})
    if (auto size = environmentValue(variable))
      return *size != "1";
  return environmentValue("PMIX_RANK").has_value();
}

int Cluster::localRank() {
  int rank = 0;
  for (const char *variable : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (auto text = environmentValue(variable)) {
      std::from_chars(text->data(), text->data() + text->size(), rank);
      break;
    }
  }
  return std::max(rank, 0);
}

Result<std::unique_ptr<Cluster>> Cluster::join() {
  std::unique_ptr<Cluster> cluster(new Cluster);
  int (*start)(int *, char ***, int, int *) = nullptr;
  int (*readRank)(Handle, int *) = nullptr;
  int (*readSize)(Handle, int *) = nullptr;
  auto resolveAll = [&](SharedLibrary &library) {
    library.resolve(start, "MPI_Init_thread");
    library.resolve(readRank, "MPI_Comm_rank");
    library.resolve(readSize, "MPI_Comm_size");
    library.resolve(cluster->startBroadcast, "MPI_Ibcast");
    library.resolve(cluster->test, "MPI_Test");
    library.resolve(cluster->finalize, "MPI_Finalize");
  };
  // Open MPI's plugins look for its symbols among the program's.
  auto library =
      SharedLibrary::loadFirst(mpiLibraries(), resolveAll, SharedLibrary::Symbols::Global);
  if (!library)
    return fail("an MPI launcher started ingot, but {}\nINGOT_MPI_LIBRARY names the library",
                library.error().message);
  auto handle = [&](const char *openMpiSymbol, Handle inMpich) {
    void *address = library->address(openMpiSymbol);
    return address ? reinterpret_cast<Handle>(address) : inMpich;
  };
  cluster->world = handle("ompi_mpi_comm_world", mpichWorld);
  cluster->byteType = handle("ompi_mpi_byte", mpichByte);

  int threading = 0;
  INGOT_TRY(checkMpi(start(nullptr, nullptr, threadSerialized, &threading), "starting MPI"));
  if (threading < threadSerialized)
    return fail("{} lacks MPI_THREAD_SERIALIZED", library->name());
  INGOT_TRY(checkMpi(readRank(cluster->world, &cluster->ownRank), "reading the rank"));
  INGOT_TRY(checkMpi(readSize(cluster->world, &cluster->processes), "counting the ranks"));
  cluster->isAbandoned = false;
  return cluster;
}

Cluster::~Cluster() {
  dismiss();
  if (!isAbandoned)
    finalize();
}

Status Cluster::broadcastBytes(std::span<std::byte> bytes, int sender) {
  Handle request = 0;
  INGOT_TRY(checkMpi(startBroadcast(bytes.data(), static_cast<int>(bytes.size()), byteType, sender,
                                    world, &request),
                     "a broadcast"));
  // MPI's own wait would keep a core busy while the server is idle.
  auto spinUntil = std::chrono::steady_clock::now() + 2ms;
  std::array<std::uint64_t, 8> status = {};
  while (true) {
    int isDone = 0;
    INGOT_TRY(checkMpi(test(&request, &isDone, status.data()), "a broadcast"));
    if (isDone)
      return {};
    if (std::chrono::steady_clock::now() > spinUntil)
      std::this_thread::sleep_for(200us);
  }
}

Status Cluster::broadcast(std::vector<std::byte> &message, int sender) {
  std::uint64_t size = message.size();
  INGOT_TRY(broadcastBytes(std::as_writable_bytes(std::span(&size, 1)), sender));
  message.resize(size);
  for (std::size_t done = 0; done < size; done += largestPiece)
    INGOT_TRY(broadcastBytes(std::span(message).subspan(done, std::min(largestPiece, size - done)),
                             sender));
  return {};
}

void Cluster::dismiss() {
  std::vector<std::byte> nothing;
  if (ownRank == 0 && !isAbandoned && !std::exchange(isDismissed, true) && !broadcast(nothing))
    abandon();
}

} // namespace ingot::driver
