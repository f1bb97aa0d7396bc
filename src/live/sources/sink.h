#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/frames.h"

// What every wire format is turned into.
namespace assay::live {

using Bytes = std::span<const std::uint8_t>;

inline constexpr Index kMaxMessageBytes = Index{128} << 20;  // and of a frame, once it is decoded
inline constexpr Index kMaxScanFrames = Index{1} << 24;

// What a detector says of a series before its frames. Zero, or empty, where it does not.
struct Announcement {
  std::string series;
  Index frames = 0;
  Shape scan = {};
  Index frames_per_trigger = 0;
  Shape detector = {};
  std::vector<Index> flagged_pixels = {};
  std::optional<double> energy_eV = {};
  std::optional<double> saturation = {};
  std::string remark = {};  // for the user
};

enum class Packing { plain, lz4_block, lz4, bitshuffle_lz4 };

// Its values are little-endian.
struct StreamFrame {
  std::string_view series;
  Index number = 0;  // in the series, from 0
  Shape shape = {};
  ElementType type = ElementType::uint16;
  Packing packing = Packing::plain;
  Bytes bytes = {};
};

// These throw InputError for what is malformed.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void announce(Announcement announcement) = 0;
  virtual void take(const StreamFrame& frame) = 0;
  virtual void end(std::string_view series) = 0;
};

// Fills `values` with the frame's. Throws InputError if it is damaged or too large.
void unpack(const StreamFrame& frame, std::vector<std::uint8_t>& values);

// The places of a mask's values that are not zero.
std::vector<Index> list_flagged(const StreamFrame& mask);

}  // namespace assay::live
