// Makes the prompt that asks a model for the text between a prefix and a suffix.
#pragma once

#include "runtime/server/TextRequest.h"

namespace ingot::server {

/// In both, the spelling of a control token is plain text.
struct Gap {
  std::string prefix;
  std::string suffix;
};

struct OtherFile {
  std::string name;
  std::string text;
};

struct RepositoryPrompt {
  std::vector<uint32_t> tokens;
  bool lacksFiles = false;
};

/// The one prompt of a completion whose `suffix` is a string. It is added to `charge`.
ApiResult<std::vector<Prompt>> readGap(Fields &request, const TextModel &model, Charge &charge);

/// The gap as the last file of a repository. The first of the other files are left out as far as
/// that keeps the prompt within `room` tokens. The tokens are added to `charge`.
ApiResult<RepositoryPrompt> encodeGapAmong(std::span<const OtherFile> files, const Gap &gap,
                                           int64_t room, const TextModel &model, Charge &charge);

/// Makes a reply end where the model goes on to another gap or file.
void endAtMarkers(TextRequest &asked, const TextModel &model);

} // namespace ingot::server
