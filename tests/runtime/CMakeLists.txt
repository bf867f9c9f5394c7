ingot_unit_test(runtime_test
  ArtifactTest.cpp EngineTest.cpp KvCacheTest.cpp SampleArtifact.cpp SamplerTest.cpp
  StepPlannerTest.cpp
  LINK ingot_commands)
ingot_unit_test(serving_test
  HostMemoryTest.cpp SampleArtifact.cpp SchedulerTest.cpp ServiceTest.cpp
  LINK ingot_serving)
