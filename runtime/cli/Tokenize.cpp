// `ingot tokenize`: prints the token ids of a text.
#include "artifact/Reader.h"
#include "formats/gguf/GgufFile.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "runtime/cli/Commands.h"
#include "runtime/cli/Console.h"
#include "support/FileUses.h"
#include "text/Tokenizer.h"

#include <fmt/format.h>

namespace ingot::cli {

static Result<Tokenizer> loadTokenizer(const std::string &path) {
  std::optional<schema::VocabularyT> imported;
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    INGOT_ASSIGN(imported, importVocabulary(std::filesystem::path(path)));
  } else {
    INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
    if (file.text().starts_with("GGUF")) {
      INGOT_ASSIGN(GgufFile gguf, GgufFile::open(path));
      INGOT_ASSIGN(imported, importVocabulary(gguf));
    } else {
      INGOT_ASSIGN(artifact::Reader artifact, artifact::Reader::open(path));
      if (artifact.vocabulary())
        return Tokenizer::create(*artifact.header().vocabulary);
    }
  }
  if (!imported)
    return fail("{} has no tokenizer", path);
  return Tokenizer::create(*imported);
}

Status tokenize(const TokenizeOptions &options) {
  Result<Tokenizer> loaded = loadTokenizer(options.model);
  INGOT_TRY(checkInputsUnchanged());
  INGOT_ASSIGN(Tokenizer tokenizer, std::move(loaded));
  INGOT_ASSIGN(std::string text,
               options.text ? *options.text : readText(options.textFile.value_or("-")));
  if (!options.text && text.find("\r\n") != std::string::npos)
    note("the text has CRLF line ends, which are tokenized as they are; `ingot run -f` reads them "
         "as LF");
  INGOT_ASSIGN(auto tokens, tokenizer.encode(text, {.addBos = !options.noBos,
                                                    .parseSpecial = !options.noParseSpecial}));
  return print(fmt::format("[{}]\n", fmt::join(tokens, ", ")));
}

} // namespace ingot::cli
