// The names by which users know the kinds of pooling.
#pragma once

#include "artifact/Artifact_generated.h"

#include <map>
#include <string>

namespace ingot::artifact {

inline std::map<std::string, schema::Pooling> poolingsByName() {
  using enum schema::Pooling;
  return {{"mean", Mean},
          {"cls", First},
          {"last", Last},
          {"max", Maximum},
          {"mean-sqrt-length", MeanSqrtLength},
          {"weighted-mean", WeightedMean}};
}

} // namespace ingot::artifact
