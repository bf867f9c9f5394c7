find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
pkg_check_modules(exif REQUIRED IMPORTED_TARGET GLOBAL libexif)

ingot_library(ingot_image
  ImagePrompt.cpp Jpeg.cpp LoadImage.cpp Orientation.cpp Png.cpp Resize.cpp
  LINK ingot_scheduler ingot_text)
target_link_libraries(ingot_image PRIVATE JPEG::JPEG PNG::PNG PkgConfig::exif)
