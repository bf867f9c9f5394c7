ingot_library(ingot_decoder DecoderProgram.cpp LaunchWork.cpp RoundLayout.cpp StepLayout.cpp
              LINK ingot_exec ingot_sampling ingot_scheduler)
