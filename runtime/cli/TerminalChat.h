// The chat of `ingot run`: takes messages from stdin, and keeps as many turns as fit.
#pragma once

#include "runtime/cli/Generator.h"
#include "runtime/cli/Prompter.h"

namespace ingot::cli {

/// Lasts until the input ends. The images go with the first message.
Status chat(const artifact::Reader &artifact, const RunOptions &options, const Prompter &prompter,
            std::span<const Image> images, Generator &generator);

} // namespace ingot::cli
