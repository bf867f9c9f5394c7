#include "runtime/cli/PlainGraph.h"

#include "runtime/cli/Json.h"
#include "runtime/cli/Model.h"
#include "runtime/graph/GraphInputs.h"
#include "runtime/graph/NpyTensor.h"
#include "support/Places.h"

namespace fs = std::filesystem;

namespace ingot::cli {
namespace {

/// A name may hold '=' too, so the longest one of the graph that fits is taken.
Status readInput(const schema::EntryPointT &entry, const std::string &argument,
                 HostTensors &inputs) {
  const schema::BufferT *input = nullptr;
  for (const auto &candidate : entry.inputs)
    if (argument.starts_with(candidate->name + "=") &&
        (!input || candidate->name.size() > input->name.size()))
      input = candidate.get();
  if (!input) {
    // The check of all inputs then names it, beside those that the graph has.
    inputs[argument.substr(0, argument.find('='))] = {};
    return {};
  }
  if (inputs.contains(input->name))
    return fail("--input names '{}' twice", input->name);
  Result<HostTensor> tensor = readNpyTensor(argument.substr(input->name.size() + 1), input->type);
  if (!tensor)
    return fail("the input '{}': {}", input->name, tensor.error().message);
  inputs[input->name] = std::move(*tensor);
  return {};
}

/// Escapes what would lead out of the folder, so that no two names meet.
std::string fileNameOf(const std::string &output) {
  std::string name;
  for (char character : output)
    if (character == '/' || character == '%' || character == '\0')
      name += fmt::format("%{:02X}", static_cast<int>(character));
    else
      name += character;
  return name + ".npy";
}

Result<std::string> describeLaunches(const GraphRunner &runner, driver::Device &device) {
  INGOT_ASSIGN(auto counted, takeCounts(runner.executor(), std::array{&runner.latestCall()}));
  Json launches = Json::array();
  for (const CountedLaunch &launch : counted) {
    launches.push_back({{"kernel", launch.kernel->name}, {"role", launch.kernel->role}});
    if (launch.counts)
      addCounts(launches.back(), *launch.counts, isPriced(launch.costs));
  }
  Json step = {{"phase", "prefill"}, {"tokens", 0}, {"launches", std::move(launches)}};
  return toText({{"device", device.info().label()}, {"steps", Json::array({step})}}) + "\n";
}

} // namespace

Status runGraph(const RunOptions &options, const GraphFiles &files) {
  INGOT_ASSIGN(artifact::Reader artifact, artifact::Reader::open(options.artifact));
  const schema::EntryPointT *entry = findPlainGraph(artifact.header());
  if (!entry)
    return fail("{} is a decoder, which takes a prompt (-p, -f or --tokens); --input and "
                "--output-dir are for a plain graph",
                options.artifact);
  HostTensors inputs;
  for (const std::string &argument : files.inputs)
    INGOT_TRY(readInput(*entry, argument, inputs));
  INGOT_TRY(bindDimensions(*entry, inputs));

  INGOT_ASSIGN(Placement placement, chooseDevices(artifact, options));
  INGOT_ASSIGN(GraphRunner runner,
               GraphRunner::load(artifact, placement.target(), placement.device()));
  if (options.statsFile && placement.device().info().simulated)
    INGOT_TRY(placement.device().enableCounters());
  INGOT_ASSIGN(HostTensors outputs, runner.run(inputs));

  fs::path folder = *files.outputFolder;
  INGOT_TRY(createFolder(folder));
  // No file is replaced until all are written.
  std::vector<OutputFile> results;
  for (const auto &[name, tensor] : outputs) {
    INGOT_ASSIGN(results.emplace_back(), OutputFile::create(folder / fileNameOf(name)));
    INGOT_TRY(writeNpyTensor(results.back(), tensor));
  }
  if (options.statsFile) {
    INGOT_ASSIGN(std::string text, describeLaunches(runner, placement.device()));
    INGOT_ASSIGN(results.emplace_back(), OutputFile::create(*options.statsFile));
    INGOT_TRY(results.back().write(text));
  }
  for (OutputFile &file : results)
    INGOT_TRY(file.commit());
  return {};
}

} // namespace ingot::cli
