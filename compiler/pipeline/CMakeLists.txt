ingot_mlir_library(ingot_pipeline
  Compile.cpp DecoderDescription.cpp Depfile.cpp Diagnostics.cpp EncoderFiles.cpp FoldGathers.cpp
  GraphDescription.cpp Images.cpp Import.cpp LaunchProgram.cpp LiftSmallHeads.cpp
  ModelCache.cpp PlainGraph.cpp
  RaiseOnnx.cpp SelfTest.cpp SplitDecoder.cpp TargetBuild.cpp TextLimits.cpp WeightTable.cpp
  WriteArtifact.cpp
  LINK ingot_artifact ingot_emit ingot_lowering ingot_models ingot_packing ingot_reference
       ingot_dense_lowering ingot_onnx ingot_raise ingot_vision
       ingot_toolchain ingot_transforms ingot_vocabulary Threads::Threads)
