#include <Eigen/Core>

#include <algorithm>
#include <bit>

#include "io/pictures/pictures.h"

namespace assay::io {
namespace {

// Each triple is along the columns, the rows and the pages.
struct MrcHeader {
  std::array<std::int32_t, 3> sizes;
  std::int32_t mode = 2;  // float32
  std::array<std::int32_t, 3> starts{};
  std::array<std::int32_t, 3> intervals;
  std::array<float, 3> cell_A;
  std::array<float, 3> cell_deg{90, 90, 90};
  std::array<std::int32_t, 3> axes{1, 2, 3};
  float least;
  float most;
  float mean;
  std::int32_t space_group;  // 0 for an image and 1 for a volume
  std::array<std::int32_t, 4> unused{};
  std::int32_t version = 20140;
  std::array<std::int32_t, 24> more_unused{};
  std::array<char, 4> format{'M', 'A', 'P', ' '};
  std::array<std::uint8_t, 4> byte_order;
  float deviation;
  std::int32_t label_count = 1;
  std::array<char, 800> labels{};
};
static_assert(sizeof(MrcHeader) == 1024 && offsetof(MrcHeader, labels) == kMrcLabels);

}  // namespace

void write_mrc(const Pages& pages, std::string_view label, AtomicFile& file) {
  const auto values = Eigen::ArrayXf::Map(pages.values.data(), std::ssize(pages.values));
  const double mean = values.cast<double>().mean();
  const Eigen::Array3i sizes =
      Eigen::Array3<Index>(pages.shape.columns, pages.shape.rows, pages.count()).cast<int>();
  const double depth_A = pages.spacing_nm > 0 ? 10 * pages.spacing_nm : pages.pixel.width_A;
  const Eigen::Array3f cell =
      (sizes.cast<double>() * Eigen::Array3d(pages.pixel.width_A, pages.pixel.height_A, depth_A))
          .cast<float>();
  constexpr std::uint8_t kOrder = std::endian::native == std::endian::little ? 0x44 : 0x11;
  MrcHeader header{
      .sizes = {sizes[0], sizes[1], sizes[2]},
      .intervals = {sizes[0], sizes[1], sizes[2]},
      .cell_A = {cell[0], cell[1], cell[2]},
      .least = values.minCoeff(),
      .most = values.maxCoeff(),
      .mean = static_cast<float>(mean),
      .space_group = sizes[2] > 1 ? 1 : 0,
      .byte_order = {kOrder, kOrder, 0, 0},
      .deviation = static_cast<float>(std::sqrt((values.cast<double>() - mean).square().mean()))};
  std::ranges::copy(label.substr(0, 80), header.labels.begin());
  file.write(std::as_bytes(std::span(&header, 1)));
  file.write(std::as_bytes(pages.values));
}

}  // namespace assay::io
