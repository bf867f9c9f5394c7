// The files that a command reads and writes, so that no output replaces another of them.
//
// They are known by identity and not by name, so a link of either kind hides nothing. MappedFile
// and OutputFile report here by themselves, so a new reader or a new flag needs no code to be
// covered.
#pragma once

#include "support/FileState.h"

#include <cstdio>
#include <vector>

namespace ingot {

/// While one lives, each file that is mapped is noted as an input. A cache, whose entries are read
/// and then replaced, is used outside.
class InputRecording {
public:
  InputRecording();
  ~InputRecording();
  InputRecording(const InputRecording &) = delete;
  InputRecording &operator=(const InputRecording &) = delete;

private:
  bool wasRecording;
};

/// For MappedFile, before anything is read.
void noteMapped(const std::filesystem::path &file, const FileState &state);
/// For an input that is read in another way. Only a regular file can be lost, so others are
/// ignored.
void noteInput(const std::filesystem::path &file);
/// In the order in which they were noted.
std::vector<std::filesystem::path> notedInputs();
/// Fails if an input is not as it was when it was noted.
Status checkInputsUnchanged();

/// Fails if writing `file`, which is `-` for stdout, would replace an input or an open output.
Status checkOutput(const std::filesystem::path &file);
/// For OutputFile, whose stream stands for it.
void noteOutput(const std::FILE *stream, const std::filesystem::path &file);
void forgetOutput(const std::FILE *stream);

} // namespace ingot
