// Keeps the formatting of a fault out of the instructions' code.
#include "simulator/machine/Fault.h"

namespace ingot::sim {

void raiseFault(FailureKind kind, fmt::string_view format, fmt::format_args args) {
  throw Failure{kind, fmt::vformat(format, args)};
}

} // namespace ingot::sim
