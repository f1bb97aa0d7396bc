#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "assay/jobs/ssb.h"
#include "core/numbers.h"
#include "jobs/describe.h"
#include "ssb/views.h"

namespace assay::jobs {
namespace {

constexpr Index kPanelSide = 384;

std::vector<std::byte> draw_disk(const ssb::Result& result) {
  const Image<std::uint8_t> grey = io::draw(result.mean_pattern, kWidestPicture);
  const Shape detector = result.mean_pattern.shape;
  const double scale = static_cast<double>(grey.shape.rows) / static_cast<double>(detector.rows);
  const stem::Disk disk = ssb::disk_of(result.calibration);
  Image<io::Colour> picture(grey.shape);
  for (Index row = 0; row < grey.shape.rows; ++row) {
    for (Index column = 0; column < grey.shape.columns; ++column) {
      const stem::Vector2 place = (stem::point(row, column).array() + 0.5) / scale - 0.5;
      const double radius = scale * (disk.make_round * (place - disk.center)).norm();
      const bool marked = std::abs(radius - scale * disk.radius) < 1.5 || radius < 3;
      const std::uint8_t level = grey(row, column);
      picture(row, column) = marked ? io::Colour{240, 90, 20} : io::Colour{level, level, level};
    }
  }
  return io::encode_png(picture);
}

report::Gallery::Picture show_wavefront(const ssb::Result& result) {
  const Image<float> chi = ssb::wavefront_map(result, kPanelSide);
  double largest = 0;
  for (const float value : chi.values) largest = std::fmax(largest, std::abs(value));
  Image<io::Colour> picture(chi.shape, {128, 128, 128});
  for (Index i = 0; i < chi.shape.size(); ++i) {
    if (std::isnan(chi.values[i])) continue;
    const double x = largest > 0 ? chi.values[i] / largest : 0;
    const double size = std::abs(x);
    picture.values[i] = to_colour(1 - size * (x > 0 ? 0.25 : 0.95), 1 - 0.7 * size,
                                  1 - size * (x > 0 ? 0.95 : 0.25));
  }
  return {io::encode_png(picture),
          fmt::format("The wavefront over the aperture. Red is positive, blue negative, and the "
                      "strongest colour {:.3g} rad.",
                      largest)};
}

void add_images(const ssb::Result& result, report::Page& page) {
  const double height = result.calibration.row_step_A() / result.upsampling_factor;
  const io::PixelSize pixel{height, result.pixel_size_A};
  const auto [spectrum, reach_inv_A] = ssb::diffractogram(result, kWidestPicture);
  page.blocks.emplace_back(report::Gallery{
      2,
      {{figure_png(result.phase, pixel, quantity_of(result.image_options.method)),
        fmt::format("The phase, by the method '{}'. Atoms are bright.",
                    name_of(result.image_options.method))},
       {io::encode_png(io::draw(spectrum)),
        fmt::format("Its Fourier transform, out to {:.3g} cycles an ångström at the sides.",
                    reach_inv_A)},
       {draw_disk(result), "The mean pattern, and the disk that was used."},
       show_wavefront(result)}});
}

// The earliest results have none.
void add_virtual_images(const ssb::Result& result, report::Page& page) {
  if (result.bright_field.values.empty() || result.dark_field.values.empty()) return;
  const io::PixelSize step{result.calibration.row_step_A(), result.calibration.column_step_A()};
  page.blocks.emplace_back(report::Gallery{2,
                                           {{figure_png(result.bright_field, step, "Counts"),
                                             "The bright field, from in and near the disk."},
                                            {figure_png(result.dark_field, step, "Counts"),
                                             "The dark field, from the rest of the detector."}}});
}

void add_sidebands(const ssb::Result& result, report::Page& page) {
  const ssb::Sidebands& sidebands = result.sidebands;
  if (sidebands.row_inv_A.empty()) return;
  report::Gallery gallery{4};
  for (Index i = 0; i < std::ssize(sidebands.row_inv_A); ++i) {
    const auto [measured, modelled] = ssb::compare_sideband(result, i);
    std::vector<double> sizes;
    for (const std::complex<float> value : measured.values) sizes.push_back(std::abs(value));
    const double brightest = std::max(quantile(sizes, 0.98), 1e-30);
    gallery.pictures.push_back({draw_complex(measured, brightest),
                                fmt::format("Measured at ({:.2f}, {:.2f}) Å⁻¹",
                                            sidebands.row_inv_A[i], sidebands.column_inv_A[i])});
    gallery.pictures.push_back({draw_complex(modelled, brightest), "Modelled"});
  }
  page.blocks.insert(
      page.blocks.end(),
      {report::Heading{"Sidebands"},
       report::Paragraph{
           "The strongest frequencies, over the detector. Hue is phase and brightness is "
           "amplitude. Where the optics are right, each pair matches but for noise."},
       std::move(gallery)});
}

std::string verdict(const ssb::Fit& fit) {
  if (fit.trusted_order == 0) {
    return fit.options.search == ssb::Search::none
               ? "The optics were given, and the data do not confirm them."
               : "No signal was found. The optics are a guess, and the image may be noise.";
  }
  const std::string share =
      fit.explained
          ? fmt::format(" The model explains {:.0f}% of the signal.", 100 * *fit.explained)
          : "";
  if (fit.options.search == ssb::Search::none)
    return "The optics were given, and find a signal." + share;
  return fmt::format("The aberrations hold through order {}.{}", fit.trusted_order, share);
}

}  // namespace

std::string report_html(const ssb::Result& result) {
  report::Page page = start_page(result.source, "SSB result", verdict(result.fit), result.warnings);
  auto& blocks = page.blocks;
  add_images(result, page);
  add_virtual_images(result, page);
  blocks.insert(blocks.end(), {report::Heading{"Optics, with standard errors"},
                               report::Facts{summarize(result)}});
  add_sidebands(result, page);
  if (result.rings.correlation.size() > 1) {
    blocks.insert(
        blocks.end(),
        {report::Heading{"Resolution"},
         report::LinePlot{"Cycles an ångström",
                          "Correlation",
                          "The ring correlation of images from two halves of the disk.",
                          {{"", result.rings.frequency_inv_A, result.rings.correlation}}}});
  }
  add_provenance({result.source, result.calibration, result.settings, result.assay_version,
                  result.backend, result.threads, result.seconds},
                 page);
  return report::to_html(page);
}

}  // namespace assay::jobs
