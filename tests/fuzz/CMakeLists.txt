# Without scripts/fuzz's instrumentation, these programs only replay the files that they are given.
add_library(fuzz_entry OBJECT Entry.cpp Folder.cpp HeapFile.cpp ValueMutator.cpp)
target_link_libraries(fuzz_entry PUBLIC ingot_support)
target_include_directories(fuzz_entry PRIVATE ${PROJECT_SOURCE_DIR})
target_link_options(fuzz_entry INTERFACE -fsanitize=fuzzer)

function(ingot_fuzz_target name)
  ingot_program(fuzz_${name} ${ARGN} fuzz_entry)
  set_target_properties(fuzz_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(NOT INGOT_SANITIZE)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
endfunction()

ingot_library(fuzz_uses Uses.cpp LINK ingot_text ingot_weights)
if(NOT INGOT_SANITIZE)
  target_compile_options(fuzz_entry PRIVATE -O0)
  target_compile_options(fuzz_uses PRIVATE -O0)
endif()

ingot_fuzz_target(artifact FuzzArtifact.cpp LINK fuzz_uses ingot_memory)
ingot_fuzz_target(gguf FuzzGguf.cpp LINK fuzz_uses ingot_description ingot_vocabulary)
ingot_fuzz_target(jinja FuzzJinja.cpp LINK ingot_text)
ingot_fuzz_target(request FuzzRequest.cpp LINK ingot_wire)
ingot_fuzz_target(safetensors FuzzSafetensors.cpp LINK fuzz_uses ingot_description)
ingot_fuzz_target(tokenizer FuzzTokenizer.cpp LINK fuzz_uses ingot_vocabulary)
