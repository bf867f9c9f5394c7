// One row of a step, as the runtime uploads it.
#pragma once

#include "artifact/TokenRow.h"

namespace dev {

using ingot::batch::TokenRow;

} // namespace dev
