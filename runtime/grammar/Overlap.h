// Tells whether a value, or anything that is written for one shape, can have another shape.
#pragma once

#include "runtime/grammar/Shape.h"

namespace ingot::grammar {

/// Formats, the shape's own rivals and the keywords that are not enforced rule nothing out.
Result<bool> admits(SchemaReader &reader, const Shape &shape, const nlohmann::ordered_json &value);
Result<bool> admitsAny(SchemaReader &reader, const Schemas &schemas,
                       const nlohmann::ordered_json &value);

/// The listed values of the shape that its other keywords, and its rivals, leave.
Result<Schemas> valuesLeft(SchemaReader &reader, const Shape &shape);

/// Notes `oneOf` or `not` as unenforced, unless nothing that is written for the shape can satisfy a
/// rival.
Status checkRivals(SchemaReader &reader, const Shape &shape);

} // namespace ingot::grammar
