#include <fmt/format.h>
#include <png.h>

#include <algorithm>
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
constexpr double kSaturatedFraction = 0.001;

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

GreyScale::GreyScale(const Image<float>& image) {
  std::vector<double> finite(image.values.begin(), image.values.end());
  std::erase_if(finite, [](double value) { return !std::isfinite(value); });
  if (finite.empty()) return;
  black = quantile(finite, kSaturatedFraction);
  white = quantile(std::move(finite), 1 - kSaturatedFraction);
}

std::uint8_t GreyScale::level_of(double value) const {
  const double level = (value - black) / (white - black);
  return level > 0 ? static_cast<std::uint8_t>(std::lround(255 * std::min(level, 1.0))) : 0;
}

Picture draw(const Image<float>& image, Index widest) {
  const auto [rows, columns] = image.shape;
  const Index width =
      std::min(divide_up(kSmallestLongSide, std::max(rows, columns)) * columns, widest);
  const GreyScale scale(image);
  Picture picture({divide_up(rows * width, columns), width});
  for (Index row = 0; row < picture.shape.rows; ++row) {
    const float* line = &image(row * rows / picture.shape.rows, 0);
    for (Index column = 0; column < width; ++column)
      picture(row, column) = scale.level_of(line[column * columns / width]);
  }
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
