// The text of codegen/device, as one header.
#pragma once

#include "codegen/targets/Target.h"

#include <map>
#include <string>

namespace ingot {

/// Headers by their paths. One that is not built into the compiler comes with its text.
using DeviceHeaders = std::map<std::string, std::string>;

/// These headers and all that they include, each once, with the layer of this family alone.
Result<std::string> deviceLibrary(const Family &family, const DeviceHeaders &headers);

} // namespace ingot
