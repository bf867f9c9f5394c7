// Reads how sentence-transformers turns a text into one vector with an encoder.
#pragma once

#include "artifact/Artifact_generated.h"
#include "formats/gguf/Metadata.h"

#include <filesystem>

namespace ingot {

/// One of these marks a folder that sentence-transformers wrote.
inline constexpr std::string_view moduleListFile = "modules.json";
inline constexpr std::string_view usualPoolingFile = "1_Pooling/config.json";

class SentenceModules {
public:
  /// Every file that is read is noted in `inputs`.
  static Result<SentenceModules> open(const std::filesystem::path &folder,
                                      std::vector<std::filesystem::path> &inputs);

  /// Adds what the modules do to a text before its tokenizer sees it.
  Status prepareText(schema::VocabularyT &vocabulary);
  /// Fails, naming the module, unless pooling and scaling are all that follows the encoder.
  Result<schema::Pooling> pooling();
  /// Fails, naming the setting, if a text gets a prompt or a vector is cut.
  Status refuseOtherSettings();

private:
  struct Module {
    /// The Python class.
    std::string type;
    std::filesystem::path folder;

    bool is(std::string_view name) const;
  };

  SentenceModules(std::filesystem::path folder, std::vector<std::filesystem::path> &inputs)
      : folder(std::move(folder)), inputs(&inputs) {}
  /// A file that is absent has no keys.
  Result<Metadata> readSettings(const std::filesystem::path &path);
  Result<schema::Pooling> readPooling(const Module &module);

  std::filesystem::path folder;
  std::vector<std::filesystem::path> *inputs;
  std::vector<Module> modules;
};

} // namespace ingot
