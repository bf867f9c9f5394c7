ingot_program(ingot-compile CompileMain.cpp LINK ingot_compile_command)

# Only these two load ROCm, and neither links LLVM.
ingot_program(ingot-gpus GpusMain.cpp LINK ingot_driver ingot_static_cxx)
ingot_program(ingot-hiprtc HipRtcMain.cpp LINK ingot_driver ingot_static_cxx)
add_dependencies(ingot-compile ingot-gpus ingot-hiprtc)

ingot_program(ingot-opt OptMain.cpp LINK ingot_import ingot_pipeline)
