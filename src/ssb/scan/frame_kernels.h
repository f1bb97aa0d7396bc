#pragma once

#include <cstddef>
#include <cstdint>

#include "assay/core/frames.h"

// What is done to every value of every frame as it is read. A value that is not finite, or is the
// largest of an unsigned 16- or 32-bit type, marks a pixel as missing and becomes zero.
namespace assay::ssb {

// Returns false, leaving `out` undefined, unless every value is a whole number in 0..65534.
bool convert_frame(const std::byte* frame, ElementType type, Index count, std::uint16_t* out);

// Returns how many values were not finite.
Index convert_frame(const std::byte* frame, ElementType type, Index count, float* out);

// Adds the frame to `sum` and returns its total. The 16-bit form also zeroes missing values.
double tally_frame(std::uint16_t* frame, Index count, std::uint32_t* sum);
double tally_frame(const float* frame, Index count, double* sum);

// Copies `count` values and returns the OR of their bits.
std::uint16_t copy_counts(const std::uint16_t* in, Index count, std::uint16_t* out);

// out[column * out_stride + row] = in[row * shape.columns + column]. Both sides of `shape` are
// multiples of 16, and the values fit the output's type.
void transpose(const std::uint16_t* in, Shape shape, std::uint8_t* out, Index out_stride);
void transpose(const std::uint16_t* in, Shape shape, std::uint16_t* out, Index out_stride);
void transpose(const float* in, Shape shape, float* out, Index out_stride);

}  // namespace assay::ssb
