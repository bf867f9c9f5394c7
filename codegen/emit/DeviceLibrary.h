// The text of codegen/device, as emitted source starts with it.
#pragma once

#include "codegen/targets/Target.h"

#include <string>

namespace ingot {

/// Every header in the order of inclusion, with the layer of this family alone.
std::string deviceLibrary(const Family &family);

} // namespace ingot
