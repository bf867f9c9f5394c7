find_library(INGOT_ONNX_PROTO onnx_proto REQUIRED)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET protobuf)
ingot_library(ingot_onnx_file ModelFile.cpp
  LINK ingot_weights ${INGOT_ONNX_PROTO} PkgConfig::protobuf)
ingot_cold_code(ingot_onnx_file)
target_compile_definitions(ingot_onnx_file PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)

ingot_mlir_library(ingot_onnx
  AttentionOps.cpp Branches.cpp ContribAttentionOps.cpp ElementwiseOps.cpp Heads.cpp
  ImportOnnx.cpp IndexingOps.cpp LayoutOps.cpp LinearOps.cpp Matrices.cpp Node.cpp ReductionOps.cpp
  Structure.cpp
  LINK ingot_graph ingot_onnx_file)
