ingot_library(ingot_driver
  CudaApi.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  DeviceChoice.cpp
  DeviceRequest.cpp
  DeviceSurvey.cpp
  DriverDevice.cpp
  HipApi.cpp
  HipDevice.cpp
  HipDriver.cpp
  SharedLibrary.cpp
  LINK ingot_support ${CMAKE_DL_LIBS})
