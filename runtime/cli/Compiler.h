// Calls on the compiler, which is a program of its own because it links LLVM.
#pragma once

#include "runtime/cli/Commands.h"

namespace ingot::cli {

/// Replaces this process with the compiler. `arguments` starts with the word "compile", and a null
/// pointer follows it.
Status handOverToCompiler(std::span<char *> arguments);

/// Whether `name` is something that `ingot compile` takes.
bool namesModel(const std::string &name);
/// What a server calls such a model.
std::string nameOfModel(const std::string &name);

/// Compiles the model that `options.artifact` names for `options.device`, unless the cache has it,
/// and returns the artifact's path. The model's files count as inputs of this command.
Result<std::string> compileIntoCache(const ModelOptions &options);
/// For the error of a command on such an artifact. The compiler sees any write to one, but only
/// loading finds what a failing disk did.
Error discardIfDamaged(const std::string &cached, Error error);

} // namespace ingot::cli
