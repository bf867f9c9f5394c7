ingot_library(ingot_driver
  Cluster.cpp
  Communicator.cpp
  CudaApi.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  DeviceChoice.cpp
  DeviceRequest.cpp
  DeviceSurvey.cpp
  DriverDevice.cpp
  GpuFiles.cpp
  HipApi.cpp
  HipDevice.cpp
  HipDriver.cpp
  RocmLibraries.cpp
  SharedLibrary.cpp
  SimulatorApi.cpp
  SimulatorDriver.cpp
  LINK ingot_support ingot_targets ${CMAKE_DL_LIBS})
ingot_cold_code(ingot_driver)

# For a program that loads a vendor's library and links no other shared C++ library. A process has
# one libstdc++.so.6, and conda-forge's ROCm needs a newer one than Debian's, so the program carries
# its own copy and leaves that name to the vendor.
add_library(ingot_static_cxx OBJECT OlderGlibc.cpp StaticFmt.cpp)
target_link_libraries(ingot_static_cxx PRIVATE fmt::fmt)
target_link_options(ingot_static_cxx INTERFACE
  -static-libstdc++ LINKER:--as-needed LINKER:--wrap=arc4random)
