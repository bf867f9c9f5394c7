// The limits on what clients may ask. docs/serving.md lists them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace ingot::server {

inline constexpr size_t maxHeaderBytes = 32 << 10;
/// Only a chat, which may hold images, can have more than `maxTextBodyBytes`.
inline constexpr size_t maxBodyBytes = 64 << 20;
inline constexpr size_t maxTextBodyBytes = 16 << 20;
inline constexpr size_t maxJsonValues = 1 << 20;

/// At this many, a new connection takes the place of the one that has waited longest for a request.
inline constexpr size_t maxConnections = 4096;
/// A client that neither sends its request nor takes its reply for this long is dropped.
inline constexpr std::chrono::seconds maxStall{120};

inline constexpr int64_t maxChoices = 128;
inline constexpr size_t maxPrompts = 2048;
inline constexpr size_t maxStopStrings = 64;
inline constexpr size_t maxStopBytes = 1024;
inline constexpr size_t maxBiasedTokens = 4096;
inline constexpr int64_t maxTopLogprobs = 20;
inline constexpr size_t maxTools = 512;
/// The model sees a namespace's name once for each of its tools.
inline constexpr size_t maxNamespaceBytes = 1024;
/// Each choice holds a copy of its prompt. These limit the sums over a request with several.
inline constexpr size_t maxCopiedTokens = 1 << 22;
inline constexpr size_t maxEchoedBytes = 64 << 20;

inline constexpr size_t maxImages = 64;

} // namespace ingot::server
