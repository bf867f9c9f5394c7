// image_probe SIZE bilinear|bicubic: turns the file on stdin into an encoder's input on stdout.
#include "runtime/image/LoadImage.h"

#include <iostream>
#include <sstream>

int main(int count, char **words) {
  using namespace ingot;
  if (count != 3)
    return 2;
  schema::ImageEncoderT encoder;
  encoder.size = std::strtoul(words[1], nullptr, 10);
  if (std::string_view(words[2]) == "bicubic")
    encoder.resampling = schema::Resampling::Bicubic;
  std::ios::sync_with_stdio(false);
  std::ostringstream file;
  file << std::cin.rdbuf();
  Result<Image> image = loadImage(file.view(), encoder);
  if (!image) {
    std::cerr << image.error().message << '\n';
    return 1;
  }
  std::cout.write(reinterpret_cast<const char *>(image->pixels.data()), std::ssize(image->pixels));
}
