#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "assay/core/frames.h"

// What is done to every value of every frame as it is read. A value that is not finite, or is the
// largest of an unsigned 16- or 32-bit type, marks a pixel as missing and becomes zero.
namespace assay::ssb {

// Returns false, leaving `out` undefined, unless every value is a whole number in 0..65534.
bool convert_frame(const std::byte* frame, ElementType type, Index count, std::uint16_t* out);

// Returns how many values were not finite.
Index convert_frame(const std::byte* frame, ElementType type, Index count, float* out);

// Adds the frame to `sum` and returns its total.
double tally_frame(const float* frame, Index count, double* sum);

// The same for counts, whose missing values it zeroes. Their low bytes, which are usually all there
// is, go to `low_sum` instead; that holds kFramesPerLowSum frames.
inline constexpr Index kFramesPerLowSum = 256;
double tally_frame(std::uint16_t* frame, Index count, std::uint16_t* low_sum, double* sum);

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

}  // namespace assay::ssb
