// Reads the images of a chat request.
#pragma once

#include "runtime/image/Image.h"
#include "runtime/server/Fields.h"
#include "runtime/server/TextModel.h"

namespace ingot::server {

/// Checks a content part of the type `image_url`, short of decoding it, and returns its member of
/// that name.
Fields readImagePart(Fields &part, const TextModel &model);

/// Takes what `readImagePart` has returned without a fault, at least one. The images are charged to
/// the request for as long as they live.
ApiResult<std::shared_ptr<const std::vector<Image>>>
decodeImages(std::span<Fields> sources, const schema::ImageEncoderT &encoder);

} // namespace ingot::server
