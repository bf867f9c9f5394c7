#include "support/FileUses.h"

#include "support/MappingGuard.h"

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <unistd.h>

namespace fs = std::filesystem;

namespace ingot {
namespace {

struct Input {
  fs::path file;
  FileState state;
};

/// A file, or a name in a folder that has no such file yet.
struct Destination {
  FileIdentity identity;
  fs::path newName;

  bool operator==(const Destination &) const = default;
};

struct Output {
  fs::path file;
  Destination destination;
};

struct Uses {
  std::mutex mutex;
  bool isRecording = false;
  std::vector<Input> inputs;
  std::set<fs::path> inputNames;
  std::map<const std::FILE *, Output> outputs;
};

Uses &theUses() {
  static Uses uses;
  return uses;
}

/// Empty where nothing can be lost, or nothing written.
std::optional<Destination> destinationOf(const fs::path &file) {
  if (std::optional<FileState> state = file == "-" ? stateOf(STDOUT_FILENO) : stateOf(file)) {
    std::optional<FileState> sink = stateOf("/dev/null");
    if (sink && sink->identity == state->identity)
      return std::nullopt;
    return Destination{state->identity};
  }
  std::error_code ignored;
  std::optional<FileState> folder = stateOf(fs::absolute(file, ignored).parent_path());
  if (!folder)
    return std::nullopt;
  return Destination{folder->identity, file.filename()};
}

/// The kernel's clock for files ticks at least every 10 ms, and two writes in one tick leave one
/// time. After this wait, any write moves the time.
void waitForNextTick(const FileState &state) {
  using namespace std::chrono;
  constexpr milliseconds twoTicks(20);
  auto now = duration_cast<nanoseconds>(system_clock::now().time_since_epoch());
  nanoseconds changed(state.changedAt);
  if (changed <= now && changed > now - twoTicks)
    std::this_thread::sleep_for(changed + twoTicks - now);
}

void addInput(Uses &uses, const fs::path &file, const FileState &state) {
  if (state.isRegular && uses.inputNames.insert(file).second)
    uses.inputs.push_back({file, state});
}

} // namespace

InputRecording::InputRecording() {
  std::scoped_lock lock(theUses().mutex);
  wasRecording = std::exchange(theUses().isRecording, true);
}

InputRecording::~InputRecording() {
  std::scoped_lock lock(theUses().mutex);
  theUses().isRecording = wasRecording;
}

void noteMapped(const fs::path &file, const FileState &state) {
  Uses &uses = theUses();
  std::scoped_lock lock(uses.mutex);
  if (!uses.isRecording)
    return;
  addInput(uses, file, state);
  waitForNextTick(state);
}

void noteInput(const fs::path &file) {
  std::scoped_lock lock(theUses().mutex);
  if (std::optional<FileState> state = stateOf(file))
    addInput(theUses(), file, *state);
}

std::vector<fs::path> notedInputs() {
  Uses &uses = theUses();
  std::scoped_lock lock(uses.mutex);
  std::vector<fs::path> files;
  files.reserve(uses.inputs.size());
  for (const Input &input : uses.inputs)
    files.push_back(input.file);
  return files;
}

Status checkInputsUnchanged() {
  std::scoped_lock lock(theUses().mutex);
  for (const Input &input : theUses().inputs) {
    // The inode is left out: FAT gives a file a new one whenever the kernel has forgotten it.
    std::optional<FileState> now = stateOf(input.file);
    if (!now || now->size != input.state.size || now->modifiedAt != input.state.modifiedAt ||
        now->changedAt != input.state.changedAt)
      return failAsChanged(input.file, input.state);
  }
  return checkNoBytesLost();
}

Status checkOutput(const fs::path &file) {
  std::optional<Destination> destination = destinationOf(file);
  auto refuse = [&](std::string_view use, const fs::path &other) {
    return fail("cannot write {}: the command uses that file for something else, as the {} {}",
                file == "-" ? "stdout" : file.string(), use, other.string());
  };
  std::scoped_lock lock(theUses().mutex);
  for (const Input &input : theUses().inputs)
    if (destination == Destination{input.state.identity})
      return refuse("input", input.file);
  for (const auto &[stream, output] : theUses().outputs)
    if (destination == output.destination)
      return refuse("output", output.file);
  return {};
}

void noteOutput(const std::FILE *stream, const fs::path &file) {
  std::scoped_lock lock(theUses().mutex);
  if (std::optional<Destination> destination = destinationOf(file))
    theUses().outputs[stream] = {file, *destination};
}

void forgetOutput(const std::FILE *stream) {
  std::scoped_lock lock(theUses().mutex);
  theUses().outputs.erase(stream);
}

} // namespace ingot
