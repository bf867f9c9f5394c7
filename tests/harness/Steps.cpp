// ingot-steps ARTIFACT SCRIPT.json: runs scripted steps, for tests that `ingot run` cannot express.
//
// The script is an object:
//   "device"      as for --device; default "sim"
//   "pool_pages"  the size of each cache group's pool, such as [8, 4]
//   "actions"     done in order; each is an object with an "op"
//
// {"op": "pages", "slot": 0, "pages": [3, 1, null], "first": 0, "group": 0}
//   Sets a slot's page-table entries from index "first" (default 0) on; null is an absent page.
//   Without "group" it does so in every group. Entries start out absent.
// {"op": "step", "graph": true, "logits": "out.npy", "sequences": [
//     {"slot": 0, "position": 0, "tokens": [5, 6], "spans": [[0, 2]], "logit_rows": 2}, ...]}
//   "tokens" may be empty. By default a sequence's slot is its place in the list, its position is
//   0, and "logit_rows" (logits for that many of its last tokens) covers all its tokens. "graph"
//   defaults to true, and matters only in decode steps. The optional file gets the wanted rows of
//   all the sequences, finite or not. Each step prints a line of JSON with "variant", "graph" and
//   "rows" (the tokens, with padding). A span's third item is the bytes of an image's pixels.
// {"op": "copies"}
//   Prints "to_device" and "to_host": the bytes copied for all GPUs since the last such action.
// {"op": "fill", "group": 0, "offset": 0, "bytes": 4096, "pattern": [0, 126]}
//   Repeats the pattern's bytes over a range of a pool.
// {"op": "dump", "group": 0, "offset": 0, "bytes": 4096, "file": "pool.bin"}
//   In both, "group" and "offset" default to 0, and "bytes" to the rest of the pool.
//
// In a pool of P pages, a layer's part starts at P times the layer's offset within `page_bytes`.
// It holds that layer's pages one after another, each its K bytes and then its V bytes.
#include "runtime/engine/Engine.h"
#include "runtime/image/Image.h"
#include "support/Npy.h"
#include "tests/harness/CountingDevice.h"

#include <nlohmann/json.hpp>

#include <iostream>
#include <list>

using namespace ingot;
using nlohmann::json;

namespace {

/// A step's sequences, and the storage that they view.
struct ScriptedStep {
  std::vector<std::vector<uint32_t>> tokens;
  std::vector<std::vector<Span>> spans;
  std::list<Image> images;
  std::vector<SequenceStep> sequences;
};

ScriptedStep parseStep(const json &action) {
  ScriptedStep step;
  for (const json &sequence : action.at("sequences")) {
    auto &tokens = step.tokens.emplace_back(sequence.at("tokens").get<std::vector<uint32_t>>());
    auto &spans = step.spans.emplace_back();
    for (const json &span : sequence.value("spans", json::array())) {
      spans.push_back({span.at(0), span.at(1)});
      if (span.size() > 2)
        spans.back().image = &step.images.emplace_back(Image{span[2].get<std::vector<uint8_t>>()});
    }
    std::ranges::sort(spans, {}, &Span::begin);
    step.sequences.push_back({.slot = sequence.value<int32_t>("slot", step.sequences.size()),
                              .position = sequence.value("position", 0),
                              .tokens = tokens,
                              .spans = spans,
                              .logitRows = sequence.value("logit_rows", std::ssize(tokens))});
  }
  return step;
}

Capacity capacityFor(const json &script) {
  Capacity capacity{.poolPages = script.at("pool_pages")};
  for (const json &action : script.at("actions")) {
    capacity.sequences = std::max<int64_t>(capacity.sequences, action.value("slot", 0) + 1);
    if (action.at("op") != "step")
      continue;
    int64_t tokens = 0;
    for (ScriptedStep step = parseStep(action); const SequenceStep &sequence : step.sequences) {
      tokens += std::ssize(sequence.tokens);
      capacity.sequences = std::max<int64_t>(capacity.sequences, sequence.slot + 1);
    }
    capacity.tokens = capacity.outputs = std::max(capacity.tokens, tokens);
  }
  return capacity;
}

class Interpreter {
public:
  Interpreter(Engine &engine, std::list<testing::CountingDevice> &devices)
      : engine(engine), devices(devices) {}

  Status perform(const json &action) {
    std::string op = action.at("op");
    if (op == "pages")
      return setPages(action);
    if (op == "step")
      return step(action);
    if (op == "copies")
      return printCopies();
    if (op == "fill")
      return fill(action);
    if (op == "dump")
      return dump(action);
    return fail("unknown op '{}'", op);
  }

private:
  struct Range {
    driver::DeviceAddress address;
    uint64_t bytes;
  };

  Result<Range> poolRange(const json &action) const {
    const driver::DeviceBuffer &pool = engine.memory().pools.at(action.value("group", 0));
    auto offset = action.value<uint64_t>("offset", 0);
    auto bytes = action.value<uint64_t>("bytes", pool.size - offset);
    if (offset > pool.size || bytes > pool.size - offset)
      return fail("{} bytes at {} are outside the pool of {} bytes", bytes, offset, pool.size);
    return Range{pool.address() + offset, bytes};
  }

  Status setPages(const json &action) {
    int32_t firstGroup = action.value("group", 0);
    int64_t endGroup = action.contains("group") ? firstGroup + 1 : engine.memory().pools.size();
    for (int32_t group = firstGroup; group < endGroup; ++group) {
      int32_t index = action.value("first", 0);
      for (const json &page : action.at("pages"))
        edits.push_back(
            {group, action.at("slot"), index++, page.is_null() ? absentPage : page.get<Page>()});
    }
    return {};
  }

  Status step(const json &action) {
    ScriptedStep step = parseStep(action);
    StepOptions options{.useGraph = action.value("graph", true), .checkFinite = false};
    INGOT_ASSIGN(StepResult result, engine.step(step.sequences, std::exchange(edits, {}), options));
    std::cout << json{{"variant", result.prepared->variant().name},
                      {"graph", result.replayedGraph},
                      {"rows", result.prepared->shape.tokens}}
              << '\n';
    if (!action.contains("logits"))
      return {};
    int64_t width = engine.program().decoder->logit_count;
    return writeNpy(action.at("logits").get<std::string>(), std::ssize(result.logits) / width,
                    width, result.logits);
  }

  Status printCopies() {
    uint64_t toDevice = 0, toHost = 0;
    for (testing::CountingDevice &device : devices) {
      toDevice += std::exchange(device.bytesToDevice, 0);
      toHost += std::exchange(device.bytesToHost, 0);
    }
    std::cout << json{{"to_device", toDevice}, {"to_host", toHost}} << '\n';
    return {};
  }

  Status fill(const json &action) {
    INGOT_ASSIGN(Range range, poolRange(action));
    std::vector<uint8_t> pattern = action.at("pattern");
    if (pattern.empty())
      return fail("the pattern is empty");
    INGOT_ASSIGN(driver::PinnedBuffer staging, engine.device().allocatePinned(range.bytes));
    for (size_t index = 0; std::byte &byte : staging.bytes())
      byte = std::byte{pattern[index++ % pattern.size()]};
    INGOT_TRY(engine.device().copyToDevice(range.address, staging.bytes()));
    return engine.device().synchronize();
  }

  Status dump(const json &action) {
    INGOT_ASSIGN(Range range, poolRange(action));
    std::string contents(range.bytes, '\0');
    INGOT_TRY(engine.ranks().front()->executor.download(
        range.address, std::as_writable_bytes(std::span(contents))));
    return writeFile(action.at("file").get<std::string>(), contents);
  }

  Engine &engine;
  std::list<testing::CountingDevice> &devices;
  std::vector<PageTableEdit> edits;
};

Status runScript(const char *artifactPath, const char *scriptPath) {
  INGOT_ASSIGN(artifact::Reader artifact, artifact::Reader::open(artifactPath));
  INGOT_ASSIGN(MappedFile file, MappedFile::open(scriptPath));
  json script = json::parse(file.text());
  INGOT_ASSIGN(auto request, driver::parseDeviceRequest(script.value("device", "sim")));
  INGOT_ASSIGN(Placement placement, Placement::open(artifact.header(), request));
  std::list<testing::CountingDevice> devices;
  for (Placement::Seat &seat : placement.seats)
    seat.device = &devices.emplace_back(*seat.device);
  INGOT_ASSIGN(Engine engine, Engine::load(artifact, placement, capacityFor(script)));
  Interpreter interpreter(engine, devices);
  for (const json &action : script.at("actions"))
    INGOT_TRY(interpreter.perform(action));
  return {};
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 3) {
    std::cerr << "usage: ingot-steps ARTIFACT SCRIPT.json\n";
    return 2;
  }
  try {
    Status status = runScript(argv[1], argv[2]);
    if (status)
      return 0;
    std::cerr << "ingot-steps: " << status.error().message << '\n';
  } catch (const std::exception &error) {
    std::cerr << "ingot-steps: " << argv[2] << ": " << error.what() << '\n';
  }
  return 1;
}
