#include "runtime/cli/Extract.h"

#include "support/FileUses.h"
#include "support/OutputFile.h"
#include "support/Places.h"

#include <map>

namespace ingot::cli {

/// A name from the artifact must not lead out of the folder.
static Status checkFileName(const std::string &name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
    return fail("cannot extract '{}': it is not a plain file name", name);
  return {};
}

namespace {

struct ExtractedFile {
  std::filesystem::path path;
  const schema::Blob *blob;
  /// Comes before the blob.
  std::string preamble;
};

} // namespace

static Status listFiles(const schema::TargetT &target, const std::filesystem::path &folder,
                        std::vector<ExtractedFile> &files) {
  const char *extension = target.name.starts_with("sm_") ? ".ptx" : ".hsaco";
  std::map<uint64_t, std::string> libraries;
  for (const auto &module : target.modules) {
    INGOT_TRY(checkFileName(module->name));
    files.push_back({folder / (module->name + extension), module->code.get()});
    std::string include;
    if (module->library) {
      std::string &name = libraries[module->library->offset()];
      if (name.empty()) {
        name = libraries.size() == 1 ? "library.h" : fmt::format("library-{}.h", libraries.size());
        files.push_back({folder / name, module->library.get(), "#pragma once\n\n"});
      }
      include = fmt::format("#include \"{}\"\n\n", name);
    }
    if (module->source)
      files.push_back({folder / (module->name + ".hip"), module->source.get(), include});
  }
  return {};
}

Status extract(artifact::Reader &artifact, const std::filesystem::path &root) {
  std::vector<ExtractedFile> files;
  for (const auto &target : artifact.header().targets) {
    INGOT_TRY(checkFileName(target->name));
    INGOT_TRY(createFolder(root / target->name));
    INGOT_TRY(listFiles(*target, root / target->name, files));
  }
  for (const ExtractedFile &file : files)
    INGOT_TRY(checkOutput(file.path));
  for (const ExtractedFile &file : files) {
    INGOT_ASSIGN(auto bytes, artifact.read(*file.blob));
    std::string contents = file.preamble;
    contents.append(reinterpret_cast<const char *>(bytes.data()), bytes.size());
    INGOT_TRY(checkInputsUnchanged());
    INGOT_TRY(writeFile(file.path, contents));
  }
  return {};
}

} // namespace ingot::cli
