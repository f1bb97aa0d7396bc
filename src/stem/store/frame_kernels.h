#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "assay/core/frames.h"

// What is done to every value of every frame as it is read.
namespace assay::stem {

// Returns false, leaving `out` undefined, unless every value is a whole number from 0 to 65535.
// With `saturate`, larger ones become 65535.
bool convert_frame(const std::byte* frame, ElementType type, Index count, bool saturate,
                   std::uint16_t* out);
void convert_frame(const std::byte* frame, ElementType type, Index count, float* out);

// Adds the frame to `sum`, and returns its total. A value that is NaN, or beyond `limit` on either
// side, is left out of both, and its pixel is listed in `gaps`.
double tally_frame(const float* frame, Index count, float limit, double* sum,
                   std::vector<Index>& gaps);

// The same for counts. Their low bytes, which are usually all there is, go to `low_sum`; that holds
// kFramesPerLowSum frames.
inline constexpr Index kFramesPerLowSum = 256;
double tally_frame(const std::uint16_t* frame, Index count, std::uint16_t limit, double* sum,
                   std::uint16_t* low_sum, std::vector<Index>& gaps);

// Neighbouring pixels of one detector row, and the slot of the first.
struct PixelRun {
  Index pixel;
  Index count;
  Index slot;
};

// Copies each run to its slots. Returns false if a count does not fit a byte.
bool copy_as_bytes(const std::uint16_t* frame, std::span<const PixelRun> runs, std::uint8_t* slots);

// out[column * out_stride + row] = in[row * shape.columns + column]. Both sides of `shape` are
// multiples of 16.
void transpose(const std::uint8_t* in, Shape shape, std::uint8_t* out, Index out_stride);
void transpose(const std::uint16_t* in, Shape shape, std::uint16_t* out, Index out_stride);
void transpose(const float* in, Shape shape, float* out, Index out_stride);

}  // namespace assay::stem
