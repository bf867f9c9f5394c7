ingot_unit_test(runtime_test
  engine/EngineTest.cpp kv_cache/KvCacheTest.cpp sampling/SamplerTest.cpp
  scheduler/PromptCutterTest.cpp
  LINK ingot_commands sample_artifact)
ingot_unit_test(batching_test
  memory/HostMemoryTest.cpp scheduler/SchedulerTest.cpp batching/ServiceTest.cpp
  speculation/SpeculationTest.cpp
  LINK ingot_batching sample_artifact)

ingot_add_subdirectories()
