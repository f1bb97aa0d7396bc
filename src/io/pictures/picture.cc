#include <fmt/core.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "assay/io/save.h"
#include "core/numbers.h"
#include "io/outputs/outputs.h"
#include "io/pictures/pictures.h"

namespace assay::io {
namespace {

using Picture = Image<std::uint8_t>;

constexpr Index kSmallestLongSide = 512;
constexpr Index kSmallestWidth = 256;  // room for the scale bar and its label
constexpr double kMostStretch = 8;
constexpr double kSaturatedFraction = 0.001;

// Five columns by seven rows. These are all that a label can contain.
constexpr std::string_view kGlyphNames = "0125.nm ";
constexpr std::array<std::array<std::uint8_t, 7>, 8> kGlyphs{{
    {0b01110, 0b10001, 0b10001, 0b10001, 0b10001, 0b10001, 0b01110},
    {0b00100, 0b01100, 0b00100, 0b00100, 0b00100, 0b00100, 0b01110},
    {0b01110, 0b10001, 0b00001, 0b00010, 0b00100, 0b01000, 0b11111},
    {0b11111, 0b10000, 0b11110, 0b00001, 0b00001, 0b10001, 0b01110},
    {0, 0, 0, 0, 0, 0b01100, 0b01100},
    {0, 0, 0b11110, 0b10001, 0b10001, 0b10001, 0b10001},
    {0, 0, 0b11110, 0b10101, 0b10101, 0b10101, 0b10101},
    {},
}};

void fill_white(Picture& picture, Index top, Index left, Shape box) {
  for (Index row = top; row < top + box.rows; ++row) {
    for (Index column = left; column < left + box.columns; ++column) {
      if (picture.shape.contains(row, column)) picture(row, column) = 255;
    }
  }
}

void draw_text(Picture& picture, Index top, Index left, Index dot, std::string_view text) {
  for (const char letter : text) {
    const auto& glyph = kGlyphs.at(kGlyphNames.find(letter));
    for (Index row = 0; row < 7; ++row) {
      for (Index column = 0; column < 5; ++column) {
        if ((glyph[row] >> (4 - column) & 1) != 0) {
          fill_white(picture, top + row * dot, left + column * dot, {dot, dot});
        }
      }
    }
    left += 6 * dot;
  }
}

// The longest bar of 1, 2 or 5 times a power of ten that fits in a third of the width.
void add_scale_bar(Picture& picture, double pixel_size_nm) {
  const Index top = picture.shape.rows;
  const Index dot = std::max<Index>(2, picture.shape.columns / 256);
  picture.shape.rows += 15 * dot;
  picture.values.resize(picture.shape.size());

  const double longest = pixel_size_nm * static_cast<double>(picture.shape.columns) / 3;
  const int exponent = static_cast<int>(std::floor(std::log10(longest)));
  const double unit = std::pow(10.0, exponent);
  const double length = unit * (longest >= 5 * unit ? 5 : longest >= 2 * unit ? 2 : 1);
  const Index bar = std::lround(length / pixel_size_nm);
  fill_white(picture, top + 6 * dot, 4 * dot, {3 * dot, bar});
  draw_text(picture, top + 4 * dot, bar + 8 * dot, dot,
            fmt::format("{:.{}f} nm", length, std::max(0, -exponent)));
}

Picture to_grey(const Image<float>& image, Shape shown) {
  std::vector<double> finite(image.values.begin(), image.values.end());
  std::erase_if(finite, [](double value) { return !std::isfinite(value); });
  const double black = finite.empty() ? 0 : quantile(finite, kSaturatedFraction);
  const double white = finite.empty() ? 0 : quantile(finite, 1 - kSaturatedFraction);
  Picture picture({shown.rows, std::max(shown.columns, kSmallestWidth)});
  for (Index row = 0; row < shown.rows; ++row) {
    const float* line = &image(row * image.shape.rows / shown.rows, 0);
    for (Index column = 0; column < shown.columns; ++column) {
      const double level =
          (line[column * image.shape.columns / shown.columns] - black) / (white - black);
      if (level > 0) picture(row, column) = static_cast<std::uint8_t>(255 * std::min(level, 1.0));
    }
  }
  return picture;
}

std::vector<std::byte> encode(Shape shape, png_uint_32 format, const void* values) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.height = shape.rows;
  png.width = shape.columns;
  png.format = format;
  png.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&png, encoded.data(), &size, 0, values, 0, nullptr) == 0) {
    throw std::runtime_error(fmt::format("Could not encode a PNG: {}.", png.message));
  }
  encoded.resize(size);
  return encoded;
}

}  // namespace

Picture draw(const Image<float>& image, std::optional<PixelSize> pixel, Index widest) {
  const Index zoom = divide_up(kSmallestLongSide, std::max(image.shape.rows, image.shape.columns));
  const Index columns = std::min(zoom * image.shape.columns, widest);
  const double scale = static_cast<double>(columns) / static_cast<double>(image.shape.columns);
  const double stretch = pixel ? std::min(pixel->height_A / pixel->width_A, kMostStretch) : 1;
  const Index rows = std::lround(stretch * scale * static_cast<double>(image.shape.rows));
  Picture picture = to_grey(image, {std::max<Index>(rows, 1), columns});
  if (pixel) add_scale_bar(picture, pixel->width_A / 10 / scale);
  return picture;
}

std::vector<std::byte> encode_png(const Picture& picture) {
  return encode(picture.shape, PNG_FORMAT_GRAY, picture.values.data());
}

std::vector<std::byte> encode_png(const Image<Colour>& picture) {
  return encode(picture.shape, PNG_FORMAT_RGB, picture.values.data());
}

void save_picture(const std::filesystem::path& path, const Image<float>& image,
                  std::span<const std::filesystem::path> inputs, bool force) {
  Outputs{OutputKind::picture, inputs, force}.check(path);
  AtomicFile file(path);
  file.write(marked_png(encode_png(draw(image)), OutputKind::picture));
  file.commit();
}

}  // namespace assay::io
