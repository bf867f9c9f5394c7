// Fuzzes a folder's tokenizer. The parts of the input are three JSON files, then a text to encode.
#include "formats/vocabulary/ImportVocabulary.h"
#include "tests/fuzz/Folder.h"
#include "tests/fuzz/Target.h"
#include "tests/fuzz/Uses.h"

namespace ingot::fuzz {

const bool takesText = true;

Status tryInput(std::string_view input) {
  for (const char *name : {"tokenizer.json", "tokenizer_config.json", "generation_config.json"})
    setFile(name, takePart(input));
  INGOT_ASSIGN(auto vocabulary, importVocabulary(folder()));
  if (!vocabulary)
    return fail("there is no tokenizer");
  INGOT_ASSIGN(Tokenizer tokenizer, Tokenizer::create(*vocabulary));
  return useTokenizer(tokenizer, input);
}

} // namespace ingot::fuzz
