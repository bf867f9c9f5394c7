#include "runtime/cli/Extract.h"

#include "support/FileUses.h"
#include "support/OutputFile.h"
#include "support/Places.h"

namespace ingot::cli {

/// A name from the artifact must not lead out of the folder.
static Status checkFileName(const std::string &name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
    return fail("cannot extract '{}': it is not a plain file name", name);
  return {};
}

Status extract(artifact::Reader &artifact, const std::filesystem::path &root) {
  std::vector<std::pair<std::filesystem::path, const schema::Blob *>> files;
  for (const auto &target : artifact.header().targets) {
    INGOT_TRY(checkFileName(target->name));
    std::filesystem::path folder = root / target->name;
    INGOT_TRY(createFolder(folder));
    const char *extension = target->name.starts_with("sm_") ? ".ptx" : ".hsaco";
    for (const auto &module : target->modules) {
      INGOT_TRY(checkFileName(module->name));
      files.emplace_back(folder / (module->name + extension), module->code.get());
      if (module->source)
        files.emplace_back(folder / (module->name + ".hip"), module->source.get());
    }
  }
  for (const auto &[path, blob] : files)
    INGOT_TRY(checkOutput(path));
  for (const auto &[path, blob] : files) {
    INGOT_ASSIGN(auto bytes, artifact.read(*blob));
    std::string contents(reinterpret_cast<const char *>(bytes.data()), bytes.size());
    INGOT_TRY(checkInputsUnchanged());
    INGOT_TRY(writeFile(path, contents));
  }
  return {};
}

} // namespace ingot::cli
