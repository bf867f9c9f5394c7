// Brings an artifact onto the devices that the user asked for.
#pragma once

#include "runtime/cli/Commands.h"
#include "runtime/engine/Engine.h"

namespace ingot::cli {

enum class SyntheticWeights { Refuse, Accept };

/// Opens an artifact that has a decoder.
Result<artifact::Reader> openDecoder(const std::string &path, SyntheticWeights synthetic);

/// Opens the devices that run the artifact, and says on stderr which they are.
Result<Placement> chooseDevices(const artifact::Reader &artifact, const ModelOptions &options);

PageOrder pageOrder(const ModelOptions &options, const driver::Device &device);

} // namespace ingot::cli
