#include "runtime/team/Team.h"

#include "runtime/team/LinkCheck.h"
#include "runtime/team/Message.h"

namespace ingot {
namespace {

/// Passes the fields from one process to all. False if rank 0 has dismissed the others instead.
template <class... Fields>
Result<bool> share(driver::Cluster &cluster, int sender, Fields &...fields) {
  bool sends = cluster.rank() == sender;
  message::Bytes bytes = sends ? message::pack(fields...) : message::Bytes();
  INGOT_TRY(cluster.broadcast(bytes, sender));
  if constexpr (!(std::is_const_v<Fields> || ...)) {
    if (!sends && !bytes.empty() && !message::unpack(bytes, fields...))
      return fail("rank {} runs another version of ingot", sender);
  }
  return !bytes.empty();
}

/// What rank 0 tells the others to do. A rank waits only when told to, so that it is ready for a
/// step that is queued behind one under way.
enum class Order : uint8_t { Queue, EndRound, Wait };

template <class Layout>
Result<bool> shareOrder(driver::Cluster &cluster, Order &order, Layout &layout) {
  return share(cluster, 0, order, layout.shape, layout.kernels, layout.asGraph, layout.edits,
               layout.copies, layout.rows, layout.starts, layout.outputs, layout.imageRows,
               layout.earlierPicks, layout.endTokens);
}

template <class Limits>
Result<bool> shareCapacity(driver::Cluster &cluster, Limits &limits, WeightData &weights) {
  return share(cluster, 0, limits.tokens, limits.sequences, limits.outputs, limits.poolPages,
               limits.leastPoolPages, limits.snapshots, limits.roundTokens, limits.hasDrafter,
               weights);
}

Status expected(const Result<bool> &shared) {
  if (!shared)
    return tl::unexpected(shared.error());
  return *shared ? Status() : fail("rank 0 has ended");
}

/// Does nothing unless this is rank 0 of a cluster.
Status giveOrder(driver::Cluster *cluster, Order order, const StepLayout &layout) {
  return cluster && cluster->rank() == 0 ? expected(shareOrder(*cluster, order, layout)) : Status();
}

/// Makes sure that this process has rank 0's artifact, and gives it the id.
Status introduce(driver::Cluster &cluster, const schema::HeaderT &header,
                 driver::rccl::UniqueId &id) {
  std::string version = INGOT_VERSION;
  std::vector<uint64_t> checksums;
  checksums.reserve(header.blobs.size());
  for (const schema::Blob &blob : header.blobs)
    checksums.push_back(blob.checksum());
  std::vector<uint64_t> own = checksums;
  INGOT_TRY(expected(share(cluster, 0, version, checksums, id)));
  if (version != INGOT_VERSION || checksums != own)
    return fail("rank {} has another artifact or another version of ingot than rank 0",
                cluster.rank());
  return {};
}

} // namespace

Team::Team(const schema::HeaderT &header, const Placement &placement)
    : header(header), split(header.decoder->split), cluster(placement.cluster),
      threads(split == schema::Split::Tensor ? placement.seats.size() : 1) {}

Team::~Team() {
  if (split != schema::Split::Tensor)
    return;
  // To destroy a communicator may wait for the other ranks to destroy theirs.
  if (cluster)
    cluster->dismiss();
  threads.run([&](size_t index) {
    if (index >= engines.size())
      return;
    if (hasFailed && engines[index]->executor.communicator)
      engines[index]->executor.communicator->abort();
    engines[index].reset();
  });
}

Status Team::noting(Status status) {
  if (status || split != schema::Split::Tensor)
    return status;
  std::scoped_lock lock(failureMutex);
  if (failure)
    failure = std::move(status);
  hasFailed = true;
  if (cluster)
    cluster->abandon();
  return failure;
}

Status Team::naming(const RankEngine &engine, Status status) const {
  if (status || split == schema::Split::None)
    return status;
  return fail("rank {}, on device {}: {}", engine.program().rank, engine.device().info().index,
              status.error().message);
}

Status Team::together(const std::function<Status(size_t)> &work) {
  threads.run([&](size_t index) {
    Status status;
    try {
      status = work(index);
    } catch (const std::exception &error) {
      status = fail("{}", error.what());
    }
    std::ignore = noting(naming(*engines[index], std::move(status)));
  });
  if (hasFailed)
    for (const auto &engine : engines)
      engine->executor.communicator->abort();
  return failure;
}

Status Team::joinRanks() {
  for (const auto &engine : engines) {
    INGOT_ASSIGN(engine->executor.communicator, driver::Communicator::create(engine->device()));
  }
  driver::rccl::UniqueId id = {};
  if (engines.front()->program().rank == 0) {
    INGOT_ASSIGN(id, engines.front()->executor.communicator->makeId());
  }
  if (cluster)
    INGOT_TRY(introduce(*cluster, header, id));
  std::vector<LinkCheck> checks;
  for (const auto &engine : engines) {
    INGOT_ASSIGN(checks.emplace_back(), LinkCheck::allocate(engine->device(), countRanks(header)));
  }
  INGOT_TRY(together([&](size_t index) {
    RankEngine &engine = *engines[index];
    return engine.executor.communicator->join(id, engine.program().rank, countRanks(header),
                                              hasFailed);
  }));
  return together([&](size_t index) { return checks[index].run(*engines[index]); });
}

Result<std::unique_ptr<Team>> Team::connect(const schema::HeaderT &header,
                                            const Placement &placement) {
  if (!header.decoder)
    return fail("the artifact has no decoder");
  if (!placement.cluster && placement.seats.size() != countRanks(header))
    return fail("the artifact is built for {} GPUs, not {}", countRanks(header),
                placement.seats.size());
  std::unique_ptr<Team> team(new Team(header, placement));
  for (const Placement::Seat &seat : placement.seats) {
    INGOT_ASSIGN(DecoderProgram program, DecoderProgram::find(header, seat.target, seat.rank));
    team->engines.push_back(
        std::make_unique<RankEngine>(*seat.device, std::move(program), team->hasFailed));
    team->engines.back()->executor.borrowWeights(seat.lender);
  }
  if (team->split == schema::Split::Tensor)
    INGOT_TRY(team->noting(team->joinRanks()));
  return team;
}

Status Team::loadRanks(artifact::Reader &artifact, const Capacity &capacity, WeightData weights) {
  commonPages = capacity.poolPages;
  auto limitTo = [&](const std::vector<int64_t> &pages) {
    std::ranges::transform(commonPages, pages, commonPages.begin(), std::ranges::min);
  };
  for (const auto &engine : engines) {
    // Pages that an earlier GPU lacks would be of no use.
    Capacity wanted = capacity;
    wanted.poolPages = commonPages;
    INGOT_TRY(naming(*engine, engine->load(artifact, wanted, weights, cluster != nullptr)));
    limitTo(engine->memory().plan.cache.poolPages);
  }
  if (weights == WeightData::Upload)
    INGOT_TRY(artifact.checkData());
  for (int sender = 1; cluster && sender < cluster->size(); ++sender) {
    std::vector<int64_t> pages = commonPages;
    INGOT_TRY(expected(share(*cluster, sender, pages)));
    limitTo(pages);
  }
  return {};
}

Status Team::load(artifact::Reader &artifact, const Capacity &capacity, WeightData weights) {
  if (cluster)
    INGOT_TRY(noting(expected(shareCapacity(*cluster, capacity, weights))));
  return noting(loadRanks(artifact, capacity, weights));
}

uint64_t Team::imageBytes(const StepLayout &layout) const {
  return layout.imageRows == 0 ? 0 : layout.imageRows * header.image_encoder->width * sizeof(float);
}

Status Team::handOnImageRows(RankEngine &engine, const StepLayout &layout) {
  const driver::DeviceBuffer &destination = engine.memory().imageRows;
  if (layout.imageRows == 0 || destination.size == 0)
    return {};
  RankEngine &first = *engines.front();
  std::vector<std::byte> rows(imageBytes(layout));
  INGOT_TRY(first.executor.download(first.memory().imageRows.address(), rows));
  return engine.executor.upload(destination.address(), rows);
}

Status Team::spreadImageRows(RankEngine &engine, const StepLayout &layout) const {
  uint64_t bytes = imageBytes(layout);
  if (bytes == 0)
    return {};
  // A sum with zeros is exact, and the all-reduce has passed the check of the links.
  driver::DeviceAddress rows = engine.memory().imageRows.address();
  if (engine.program().rank != 0)
    INGOT_TRY(engine.device().fill(rows, 0, bytes));
  return engine.executor.communicator->allReduce(rows, rows, bytes / sizeof(float));
}

Status Team::queueInTurn(const StepLayout &layout, const LaunchObserver &observer) {
  std::span<const std::byte> handedOn;
  for (const auto &engine : engines) {
    std::span<std::byte> received = engine->memory().received.bytes();
    if (handedOn.size() > received.size())
      return fail("rank {} is handed more than it takes", engine->program().rank);
    std::ranges::copy(handedOn, received.begin());
    if (engine != engines.front())
      INGOT_TRY(naming(*engine, handOnImageRows(*engine, layout)));
    INGOT_TRY(naming(*engine, engine->queue(layout, observer)));
    if (engine == engines.back())
      break;
    INGOT_TRY(naming(*engine, engine->wait()));
    handedOn = engine->latestStep().model().sent;
  }
  return {};
}

Status Team::queue(const StepLayout &layout, const LaunchObserver &observer) {
  if (hasFailed)
    return failure;
  // No other GPU waits yet, so an image that is refused leaves the team whole.
  INGOT_TRY(engines.front()->takeImages(layout.images));
  if (split != schema::Split::Tensor)
    return queueInTurn(layout, observer);
  INGOT_TRY(noting(giveOrder(cluster, Order::Queue, layout)));
  return together([&](size_t index) -> Status {
    RankEngine &engine = *engines[index];
    INGOT_TRY(spreadImageRows(engine, layout));
    return engine.queue(layout, observer);
  });
}

Status Team::queueRoundEnd() {
  if (split != schema::Split::Tensor)
    return naming(rankWithResults(), rankWithResults().queueRoundEnd());
  INGOT_TRY(noting(giveOrder(cluster, Order::EndRound, {})));
  return together([&](size_t index) { return engines[index]->queueRoundEnd(); });
}

Status Team::queueResults(const StepShape &shape, const ResultLayout &layout) {
  RankEngine &picking = rankWithResults();
  if (shape.stages.model && !shape.stages.accepts) {
    INGOT_TRY(noting(naming(picking, picking.sendDraws(layout))));
    if (shape.isRound)
      INGOT_TRY(queueRoundEnd());
  }
  return noting(naming(picking, picking.queueResults(layout)));
}

Status Team::commit(std::span<const int32_t> kept) {
  for (const auto &engine : engines)
    if (split == schema::Split::Layers && engine != engines.back())
      INGOT_TRY(naming(*engine, engine->commit(kept)));
  return {};
}

Status Team::wait() {
  if (hasFailed)
    return failure;
  if (split != schema::Split::Tensor)
    return naming(*engines.back(), engines.back()->wait());
  INGOT_TRY(noting(giveOrder(cluster, Order::Wait, {})));
  return together([&](size_t index) { return engines[index]->wait(); });
}

Status Team::follow(artifact::Reader &artifact, const Placement &placement) {
  driver::Cluster &cluster = *placement.cluster;
  INGOT_ASSIGN(std::unique_ptr<Team> team, connect(artifact.header(), placement));
  auto obey = [&]() -> Status {
    Capacity capacity;
    WeightData weights = WeightData::Upload;
    INGOT_TRY(expected(shareCapacity(cluster, capacity, weights)));
    INGOT_TRY(team->loadRanks(artifact, capacity, weights));
    StepLayout layout;
    Order order = Order::Wait;
    while (true) {
      INGOT_ASSIGN(bool hasOrder, shareOrder(cluster, order, layout));
      if (!hasOrder)
        return {};
      INGOT_TRY(order == Order::Queue      ? team->queue(layout, {})
                : order == Order::EndRound ? team->queueRoundEnd()
                                           : team->wait());
    }
  };
  return team->noting(obey());
}

} // namespace ingot
