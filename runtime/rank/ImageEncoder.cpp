#include "runtime/rank/ImageEncoder.h"

#include "runtime/image/Image.h"

namespace ingot {

Status encodeImages(exec::Executor &executor, exec::Call &encoder,
                    const schema::ImageEncoderT &description, const DeviceMemory &memory,
                    std::span<const ImagePart> parts) {
  uint64_t rowBytes = description.width * sizeof(float);
  driver::DeviceAddress next = memory.imageRows.address();
  for (const ImagePart &part : parts) {
    if (part.spanTokens != description.tokens || part.image->pixels.size() != memory.pixels.size)
      return fail("an image must have {0} x {0} pixels and a span of {1} tokens", description.size,
                  description.tokens);
    INGOT_TRY(
        executor.upload(memory.pixels.address(), std::as_bytes(std::span(part.image->pixels))));
    INGOT_TRY(executor.enqueue(encoder));
    INGOT_TRY(executor.device().copyOnDevice(
        next, memory.encodedImage.address() + part.firstRow * rowBytes, part.rows * rowBytes));
    next += part.rows * rowBytes;
    INGOT_ASSIGN(std::optional<std::string> fault, executor.readFault(encoder));
    if (fault)
      return fail("{}", *fault);
  }
  return {};
}

} // namespace ingot
