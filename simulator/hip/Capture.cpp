// Records stream work as a graph, and refuses the calls that a capture forbids.
#include "simulator/hip/Capture.h"

#include <algorithm>

namespace ingot::sim::hip {
namespace {

/// Whether every node comes before the frontier of the stream that ends the capture.
bool allJoined(const Capture &capture, std::set<size_t> reached) {
  for (size_t index = capture.nodes.size(); index-- > 0;) {
    if (!reached.contains(index))
      return false;
    reached.insert(capture.nodes[index].after.begin(), capture.nodes[index].after.end());
  }
  return true;
}

/// Of the nodes that are ready, the one captured last goes first, which exposes a missing event.
std::vector<SharedWork> replayOrder(const Capture &capture) {
  std::vector<size_t> waitingFor;
  std::vector<std::vector<size_t>> followers(capture.nodes.size());
  std::set<size_t> ready;
  for (size_t index = 0; index < capture.nodes.size(); ++index) {
    const std::set<size_t> &after = capture.nodes[index].after;
    waitingFor.push_back(after.size());
    for (size_t earlier : after)
      followers[earlier].push_back(index);
    if (after.empty())
      ready.insert(index);
  }

  std::vector<SharedWork> order;
  while (!ready.empty()) {
    size_t index = ready.extract(std::prev(ready.end())).value();
    order.push_back(capture.nodes[index].work);
    for (size_t follower : followers[index]) {
      if (--waitingFor[follower] == 0)
        ready.insert(follower);
    }
  }
  return order;
}

} // namespace

Outcome beginCapture(Machine &machine, Stream &stream, CaptureMode mode) {
  if (stream.isNull)
    return refuse(Code::StreamCaptureUnsupported, "the null stream cannot be captured");
  if (stream.capture)
    return refuse(Code::IllegalState, "the stream is already capturing");
  stream.capture = std::make_shared<Capture>(Capture{
      .mode = mode, .thread = std::this_thread::get_id(), .streams = {stream.weak_from_this()}});
  machine.captures.push_back(stream.capture);
  return {};
}

Answer<Graph> endCapture(Machine &machine, Stream &stream) {
  std::shared_ptr<Capture> capture = stream.capture;
  if (!capture)
    return refuse(Code::IllegalState, "the stream is not capturing");
  if (capture->streams.front().lock().get() != &stream)
    return refuse(Code::StreamCaptureUnmatched, "the capture was begun on another stream");
  if (capture->mode != CaptureMode::Relaxed && capture->thread != std::this_thread::get_id())
    return refuse(Code::StreamCaptureWrongThread, "the capture was begun by another thread");

  bool joined = allJoined(*capture, stream.frontier);
  for (const std::weak_ptr<Stream> &weak : capture->streams) {
    if (std::shared_ptr<Stream> member = weak.lock()) {
      member->capture.reset();
      member->frontier.clear();
    }
  }
  std::erase(machine.captures, capture);

  INGOT_SIM_CHECK(checkNotRuined(*capture));
  if (!joined)
    return refuse(Code::StreamCaptureUnjoined, "work on a forked stream was never joined");
  return Graph{.gpu = stream.gpu, .work = replayOrder(*capture)};
}

Outcome captureWork(Stream &stream, SharedWork work) {
  Capture &capture = *stream.capture;
  INGOT_SIM_CHECK(checkNotRuined(capture));
  capture.nodes.push_back({std::move(work), std::move(stream.frontier)});
  stream.frontier = {capture.nodes.size() - 1};
  return {};
}

Outcome captureWait(Stream &stream, const Event &event) {
  std::shared_ptr<Capture> capture = event.capture.lock();
  INGOT_SIM_CHECK(checkNotRuined(*capture));
  if (stream.isNull)
    return ruinCapture(*capture, Code::StreamCaptureImplicit, "a wait on the null stream");
  if (stream.capture && stream.capture != capture)
    return refuse(Code::StreamCaptureMerge, "the event belongs to another capture");
  if (!stream.capture) {
    stream.capture = capture;
    capture->streams.push_back(stream.weak_from_this());
  }
  stream.frontier.insert(event.frontier.begin(), event.frontier.end());
  return {};
}

Outcome checkNotRuined(const Capture &capture) {
  if (capture.ruin)
    return refuse(Code::StreamCaptureInvalidated, "the capture was ruined by {}", *capture.ruin);
  return {};
}

Outcome ruinCapture(Capture &capture, Code code, std::string_view action) {
  if (!capture.ruin)
    capture.ruin = action;
  return refuse(code, "{} is not allowed during a stream capture", action);
}

Outcome ruinCaptures(Machine &machine, Code code, std::string_view action,
                     const std::function<bool(const Capture &)> &forbids) {
  Outcome outcome;
  for (const std::shared_ptr<Capture> &capture : machine.captures) {
    if (forbids(*capture))
      outcome = ruinCapture(*capture, code, action);
  }
  return outcome;
}

Outcome checkUnsafeCall(Machine &machine, std::string_view action) {
  return ruinCaptures(machine, Code::StreamCaptureUnsupported, action, [](const Capture &capture) {
    return capture.mode == CaptureMode::Global || (capture.mode == CaptureMode::ThreadLocal &&
                                                   capture.thread == std::this_thread::get_id());
  });
}

Outcome checkNoCapture(Machine &machine, Code code, std::string_view action) {
  return ruinCaptures(machine, code, action, [](const Capture &) { return true; });
}

Outcome checkNullStreamUse(Machine &machine) {
  return checkNoCapture(machine, Code::StreamCaptureImplicit, "work on the null stream");
}

} // namespace ingot::sim::hip
