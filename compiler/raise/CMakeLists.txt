ingot_mlir_library(ingot_raise
  Elements.cpp GraphFacts.cpp Polynomial.cpp Prover.cpp Terms.cpp
  GroupHeads.cpp NarrowDoubles.cpp Passes.cpp RaiseAttention.cpp RaiseGelu.cpp RaiseNorms.cpp
  RaiseRope.cpp RecoverMasks.cpp
  ConvertAttention.cpp ConvertDecoder.cpp DecoderBuilder.cpp DecoderInputs.cpp DecoderMask.cpp
  DecoderStep.cpp Frequencies.cpp RowConversion.cpp
  LINK ingot_data ingot_graph ingot_models)
ingot_tablegen(ingot_raise Passes.td Passes.h.inc "-gen-pass-decls -name Raise")
