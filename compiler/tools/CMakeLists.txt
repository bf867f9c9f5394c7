ingot_program(ingot-compile CompileMain.cpp LINK ingot_compiler ingot_hub CLI11::CLI11)
# CLI11 takes far longer to optimize than to run.
set_source_files_properties(CompileMain.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Only these two load ROCm, and neither links LLVM.
ingot_program(ingot-gpus GpusMain.cpp LINK ingot_driver ingot_static_cxx)
ingot_program(ingot-hiprtc HipRtcMain.cpp LINK ingot_driver ingot_static_cxx)
add_dependencies(ingot-compile ingot-gpus ingot-hiprtc)

ingot_program(ingot-opt OptMain.cpp
  LINK ingot_emit ingot_import ingot_lowering ingot_raise ingot_transforms)
