#include "runtime/batching/Service.h"

#include "runtime/batching/Batcher.h"
#include "support/Progress.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace ingot::batching {
namespace {

class ThreadedService final : public Service {
public:
  ThreadedService(Engine loaded, ServiceLimits planned, const ServiceOptions &options)
      : engine(std::move(loaded)), limits(std::move(planned)), queueLimit(options.queueLimit),
        onFault(options.onFault), batcher(engine, limits, options), latest(batcher.metrics()),
        thread([this] { run(); }) {}

  ~ThreadedService() override {
    {
      std::scoped_lock lock(mutex);
      isStopping = isDraining = true;
    }
    hasWork.notify_one();
    thread.join();
  }

  tl::expected<std::vector<RequestId>, Refusal> submit(std::vector<Request> requests) override {
    std::vector<std::unique_ptr<Job>> jobs;
    for (Request &request : requests) {
      INGOT_ASSIGN(auto job, Job::create(std::move(request), limits));
      jobs.push_back(std::move(job));
    }

    std::scoped_lock lock(mutex);
    if (std::optional<Refusal> refusal = refuse(std::ssize(jobs)))
      return tl::unexpected(std::move(*refusal));
    std::vector<RequestId> ids;
    for (std::unique_ptr<Job> &job : jobs) {
      job->id = ids.emplace_back(++lastId);
      arrivals.push_back(std::move(job));
    }
    accepted += std::ssize(ids);
    hasWork.notify_one();
    return ids;
  }

  void cancel(RequestId id) override {
    std::scoped_lock lock(mutex);
    cancellations.push_back(id);
    hasWork.notify_one();
  }

  void drain() override {
    std::unique_lock lock(mutex);
    isDraining = true;
    hasReported.wait(lock, [&] { return reported == accepted; });
  }

  std::optional<Error> fault() const override {
    std::scoped_lock lock(mutex);
    return deviceFault;
  }

  Metrics metrics() const override {
    std::scoped_lock lock(mutex);
    Metrics metrics = latest;
    metrics.waitingRequests = accepted - latest.finishedRequests - latest.runningRequests;
    return metrics;
  }

  int64_t longestSequence() const override { return limits.longestSequence; }

  std::vector<MemoryTaken> memoryTaken() const override {
    std::vector<MemoryTaken> taken;
    for (const auto &rank : engine.ranks()) {
      const MemoryPlan &plan = rank->memory().plan;
      taken.push_back({.device = rank->device().info().index,
                       .deviceBytes = rank->device().info().memoryBytes,
                       .weightBytes = plan.weights + plan.imageEncoderBytes(),
                       .poolBytes = plan.cacheBytes() - plan.allStates(),
                       .stateBytes = plan.allStates(),
                       .workingBytes = plan.workingBytes()});
    }
    return taken;
  }

private:
  std::optional<Refusal> refuse(int64_t count) const {
    if (deviceFault)
      return Refusal{*deviceFault, Refusal::Kind::Unavailable};
    if (isDraining)
      return Refusal{{"the server is shutting down"}, Refusal::Kind::Unavailable};
    int64_t unfinished = accepted - latest.finishedRequests;
    if (unfinished + count - limits.scheduler.sequences <= queueLimit)
      return std::nullopt;
    return Refusal{{fmt::format("the queue is full: {} requests are unfinished, {} may run and {} "
                                "may wait",
                                unfinished, limits.scheduler.sequences, queueLimit)},
                   Refusal::Kind::QueueFull};
  }

  /// Waits for something to do and passes it to the batcher. Returns whether to go on after that.
  bool receive() {
    std::unique_lock lock(mutex);
    hasWork.wait(lock, [&] {
      return isStopping || !batcher.isIdle() || !arrivals.empty() || !cancellations.empty();
    });
    std::vector<std::unique_ptr<Job>> jobs = std::exchange(arrivals, {});
    std::vector<RequestId> cancelled = std::exchange(cancellations, {});
    bool goesOn = !isStopping;
    lock.unlock();

    for (std::unique_ptr<Job> &job : jobs)
      batcher.add(std::move(job));
    for (RequestId id : cancelled)
      batcher.cancel(id);
    // Only this thread sets the fault.
    if (deviceFault)
      batcher.endAll(FinishReason::Failed, deviceFault->message);
    if (!goesOn)
      batcher.endAll(FinishReason::Cancelled, "");
    return goesOn;
  }

  /// Publishes the metrics, then tells the jobs that have ended.
  void report() {
    std::vector<std::unique_ptr<Job>> ended = batcher.takeEnded();
    std::unique_lock lock(mutex);
    latest = batcher.metrics();
    if (ended.empty())
      return;
    lock.unlock();

    int64_t count = std::ssize(ended);
    for (const std::unique_ptr<Job> &job : ended)
      if (job->request.onFinish)
        job->request.onFinish(job->outcome());
    ended.clear();
    lock.lock();
    reported += count;
    hasReported.notify_all();
  }

  void step() {
    Status status;
    try {
      status = batcher.step();
    } catch (const std::bad_alloc &) {
      status = fail("the host is out of memory");
    } catch (const std::exception &exception) {
      status = fail("{}", exception.what());
    }
    if (status)
      return;
    std::scoped_lock lock(mutex);
    deviceFault = Error{"the device has failed: " + status.error().message};
    if (onFault)
      onFault(status.error());
  }

  void run() {
    for (bool goesOn = true; goesOn;) {
      goesOn = receive();
      report();
      if (!batcher.isIdle()) {
        step();
        report();
      }
    }
  }

  Engine engine;
  const ServiceLimits limits;
  const int64_t queueLimit;
  const std::function<void(const Error &)> onFault;
  /// Only the service's own thread uses it.
  Batcher batcher;

  /// Guards the rest.
  mutable std::mutex mutex;
  std::condition_variable hasWork;
  std::condition_variable hasReported;
  std::vector<std::unique_ptr<Job>> arrivals;
  std::vector<RequestId> cancellations;
  RequestId lastId = 0;
  int64_t accepted = 0;
  /// The jobs whose `onFinish` has returned.
  int64_t reported = 0;
  bool isDraining = false;
  bool isStopping = false;
  std::optional<Error> deviceFault;
  Metrics latest;

  /// Last, so that it starts once all else is there.
  std::thread thread;
};

} // namespace

Result<std::unique_ptr<Service>> Service::start(artifact::Reader &artifact,
                                                const Placement &placement,
                                                const ServiceOptions &options) {
  INGOT_ASSIGN(DecoderProgram program, DecoderProgram::find(artifact.header(), placement.target()));
  INGOT_ASSIGN(ServiceLimits limits, ServiceLimits::plan(program, options));
  Result<Engine> loaded = Engine::load(artifact, placement, limits.capacity);
  // The other processes of a cluster have given up by now.
  if (!loaded && limits.speculation && options.speculation.type == SpeculationType::Auto &&
      !placement.cluster) {
    ServiceOptions plain = options;
    plain.speculation.type = SpeculationType::None;
    INGOT_ASSIGN(auto service, start(artifact, placement, plain));
    std::string_view cause = loaded.error().message;
    ingot::Progress::warn(fmt::format("going on without the drafter, with which {}",
                                      cause.substr(0, cause.find('\n'))));
    return service;
  }
  INGOT_ASSIGN(Engine engine, std::move(loaded));
  limits.scheduler.decodeSequences = engine.invariantDecodeSequences();
  limits.setPools(engine.poolPages());
  return std::make_unique<ThreadedService>(std::move(engine), std::move(limits), options);
}

} // namespace ingot::batching
