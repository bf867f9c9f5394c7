// The chat of `ingot run`: takes messages from stdin, and keeps as many turns as fit.
#pragma once

#include "runtime/cli/Prompter.h"
#include "runtime/cli/ReplyPrinter.h"

namespace ingot::cli {

/// Lasts until the input ends. The images go with the first message.
Status chat(const artifact::Reader &artifact, const RunOptions &options, const Prompter &prompter,
            std::span<const Image> images, ReplyPrinter &printer);

} // namespace ingot::cli
