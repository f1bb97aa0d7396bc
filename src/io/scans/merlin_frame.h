#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "assay/core/frames.h"

// One frame of a Merlin .mib file: a header of text, and then pixels.
namespace assay::io::merlin {

inline constexpr std::string_view kMagic = "MQ1,";
inline constexpr Index kLongestHeader = 4096;

struct Header {
  Index number = 0;
  Index bytes = 0;
  Shape stored;
  std::string code;
  std::string layout;
  double start_s = 0;  // since midnight
  double exposure_s = 0;
  std::optional<Index> counter_depth;
};

// Nothing unless `text` starts with a sound header.
std::optional<Header> parse_header(std::string_view text);

// The whole number under `key` in the text of a .hdr file, or 0.
Index hdr_number(std::string_view text, std::string_view key);

// The two rows and two columns between a quad's chips, which hold no measurement.
std::vector<Index> filler_pixels(const Header& header);

class Decoder {
 public:
  // Refuses a kind of frame that it cannot decode. Raw frames need the counter's depth.
  explicit Decoder(const Header& header);

  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] Index stored_bytes() const { return stored_.size() * bits_ / 8; }

  void decode(const std::byte* stored, std::byte* out) const;

 private:
  template <typename T>
  void unpack_raw(const std::byte* stored, T* out) const;

  Shape stored_;
  Shape shape_;
  ElementType type_ = ElementType::uint8;
  Index bits_ = 8;  // of one stored value
  bool raw_;
  bool quad_ = false;  // raw, with the four chips side by side
};

}  // namespace assay::io::merlin
