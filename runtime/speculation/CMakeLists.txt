ingot_library(ingot_speculation DraftDraws.cpp DraftLength.cpp Lookup.cpp RoundCosts.cpp
              Speculation.cpp
              LINK ingot_decoder ingot_targets)
