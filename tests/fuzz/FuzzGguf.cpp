// Fuzzes GGUF files. The input is a file, and may go on with the second part of a split model.
#include "compiler/description/GgufHyperparameters.h"
#include "formats/gguf/GgufFile.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "tests/fuzz/Folder.h"
#include "tests/fuzz/Target.h"
#include "tests/fuzz/Uses.h"

namespace ingot::fuzz {

const bool takesText = false;

Status tryInput(std::string_view input) {
  std::filesystem::path path = setFile("model-00001-of-00002.gguf", takePart(input));
  setFile("model-00002-of-00002.gguf", input);
  INGOT_ASSIGN(GgufFile file, GgufFile::open(path));
  INGOT_ASSIGN(Weights weights, file.weights());
  useWeights(weights);
  if (file.metadata().contains("llama.block_count"))
    INGOT_TRY(readGgufHyperparameters(file.metadata(), {.architecture = "llama"}));
  INGOT_ASSIGN(auto vocabulary, importVocabulary(file));
  if (!vocabulary)
    return {};
  INGOT_ASSIGN(Tokenizer tokenizer, Tokenizer::create(*vocabulary));
  return useTokenizer(tokenizer);
}

} // namespace ingot::fuzz
