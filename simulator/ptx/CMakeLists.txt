ingot_library(
  ingot_ptx
  Block.cpp
  Control.cpp
  Conversion.cpp
  Declaration.cpp
  Decoder.cpp
  Float.cpp
  Fragments.cpp
  Integer.cpp
  Launch.cpp
  Module.cpp
  Operands.cpp
  SharedHistory.cpp
  Slots.cpp
  Spaces.cpp
  Tokens.cpp
  Transfer.cpp
  Types.cpp
  LINK ingot_simulator)
# The host may fuse no operations that the GPU does not.
target_compile_options(ingot_ptx PRIVATE
  -fvisibility=hidden -march=x86-64-v3 -ffp-contract=off -fno-math-errno)
