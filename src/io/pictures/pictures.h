#pragma once

#include <array>
#include <limits>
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

  [[nodiscard]] Index count() const { return std::ssize(values) / shape.size(); }
};

// 32-bit floats, with the sizes in the form that ImageJ reads.
void write_tiff(const Pages& pages, const std::string& software, AtomicFile& file);

// MRC2014, in this machine's byte order, with the rows as they are in memory.
inline constexpr Index kMrcLabels = 224;  // where they start in the file
void write_mrc(const Pages& pages, std::string_view label, AtomicFile& file);

struct SignalNotes {
  std::string quantity;
  double voltage_kV;
  double semiangle_mrad;
};

// A Signal2D of HyperSpy, marked as an export.
void write_hspy(const Pages& pages, const SignalNotes& notes, AtomicFile& file);

struct TiffNotes {
  std::string software;
  std::string description;
};

// Both are empty unless the file is a TIFF that has them.
TiffNotes read_tiff_notes(const std::filesystem::path& path);

// From black to white, with a thousandth of the finite values beyond each end.
struct GreyScale {
  explicit GreyScale(const Image<float>& image);
  [[nodiscard]] std::uint8_t level_of(double value) const;

  double black = 0;
  double white = 0;
};

// The bare pixels, enlarged if they are few and thinned if wider than `widest`.
Image<std::uint8_t> draw(const Image<float>& image,
                         Index widest = std::numeric_limits<Index>::max());

// The image in its true proportions, with a scale bar, and a colour bar for the `quantity`.
Image<std::uint8_t> draw_figure(const Image<float>& image, PixelSize pixel,
                                std::string_view quantity, Index long_side);

using Colour = std::array<std::uint8_t, 3>;  // red, green, blue

std::vector<std::byte> encode_png(const Image<std::uint8_t>& picture);
std::vector<std::byte> encode_png(const Image<Colour>& picture);

}  // namespace assay::io
