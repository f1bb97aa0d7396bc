#pragma once

#include <array>
#include <limits>
#include <optional>
#include <span>
#include <string>

#include "assay/core/image.h"
#include "core/atomic_file.h"

namespace assay::io {

struct PixelSize {
  double height_A;
  double width_A;
};

// One image, or several that follow each other.
struct Pages {
  std::span<const float> values;
  Shape shape;
  PixelSize pixel;
  double spacing_nm = 0;
};

// 32-bit floats, with the sizes in the form that ImageJ reads.
void write_tiff(const Pages& pages, const std::string& software, AtomicFile& file);

struct TiffNotes {
  std::string software;
  std::string description;
};

// Both are empty unless the file is a TIFF that has them.
TiffNotes read_tiff_notes(const std::filesystem::path& path);

// 8-bit grey, enlarged if small and thinned if wider than `widest`. Given a pixel size, the rows
// are stretched to match, and a strip below carries a scale bar.
Image<std::uint8_t> draw(const Image<float>& image, std::optional<PixelSize> pixel = {},
                         Index widest = std::numeric_limits<Index>::max());

using Colour = std::array<std::uint8_t, 3>;  // red, green, blue

std::vector<std::byte> encode_png(const Image<std::uint8_t>& picture);
std::vector<std::byte> encode_png(const Image<Colour>& picture);

}  // namespace assay::io
