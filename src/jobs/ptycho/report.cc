#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "assay/jobs/ptycho.h"
#include "core/numbers.h"
#include "jobs/describe.h"
#include "stem/spectrum_view.h"

namespace assay::jobs {
namespace {

constexpr Index kMostSlicesShown = 24;
constexpr Index kWidestSlice = 320;

double depth_of(const ptycho::Result& result, Index slice) {
  return result.first_slice_nm + static_cast<double>(slice) * result.slice_thickness_nm;
}

// On a given scale, and thinned if wider than `widest`.
std::vector<std::byte> draw_between(const Image<float>& image, double low, double high,
                                    Index widest) {
  const Index stride = divide_up(std::max(image.shape.rows, image.shape.columns), widest);
  Image<io::Colour> picture(
      {divide_up(image.shape.rows, stride), divide_up(image.shape.columns, stride)});
  for (Index i = 0; i < picture.shape.size(); ++i) {
    const double level =
        (image(i / picture.shape.columns * stride, i % picture.shape.columns * stride) - low) /
        (high - low);
    picture.values[i] = to_colour(level, level, level);
  }
  return io::encode_png(picture);
}

// Through the row with the strongest phase, with the depth down the picture.
report::Gallery::Picture show_section(const ptycho::Result& result) {
  const Shape shape = result.phase.shape;
  const Index margin = shape.rows / 8 * shape.columns;
  const auto inner = std::span(result.phase.values).subspan(margin, shape.size() - 2 * margin);
  const Index row = (margin + (std::ranges::max_element(inner) - inner.begin())) / shape.columns;
  const Index slices = std::ssize(result.slices);
  Image<float> section({slices, shape.columns});
  for (Index slice = 0; slice < slices; ++slice)
    std::copy_n(&result.slices[slice](row, 0), shape.columns, &section(slice, 0));
  const double height =
      result.pixel_size_A * static_cast<double>(shape.rows) / static_cast<double>(slices);
  return {
      figure_png(section, {height, result.pixel_size_A}, "Phase (rad)"),
      fmt::format("A depth section along the row {:.1f} Å down. The beam enters at the top, and "
                  "the picture is {:.1f} nm deep.",
                  static_cast<double>(row) * result.pixel_size_A,
                  static_cast<double>(slices) * result.slice_thickness_nm)};
}

void add_overview(const ptycho::Result& result, report::Page& page) {
  const io::PixelSize pixel{result.pixel_size_A, result.pixel_size_A};
  const auto range = [](const Image<float>& image) {
    const auto [low, high] = std::ranges::minmax(image.values);
    return fmt::format("from {:.3f} to {:.3f}", low, high);
  };
  report::Gallery gallery{
      2,
      {{figure_png(result.phase, pixel, "Phase (rad)"),
        fmt::format("The phase, summed over the slices. It runs {} rad.", range(result.phase))},
       {io::encode_png(io::draw(stem::draw_spectrum(result.phase, kWidestPicture))),
        fmt::format("Its Fourier transform, out to {:.3g} cycles an ångström at the sides.",
                    0.5 / result.pixel_size_A)},
       {figure_png(result.amplitude, pixel, "Amplitude"),
        fmt::format("The amplitude, which runs {}.", range(result.amplitude))}}};
  if (result.slices.size() > 1) gallery.pictures.push_back(show_section(result));
  page.blocks.emplace_back(std::move(gallery));
}

void add_slices(const ptycho::Result& result, report::Page& page) {
  const Index count = std::ssize(result.slices);
  if (count < 2) return;
  const auto [low, high] = range_of_slices(result);
  report::Gallery gallery{6};
  for (Index slice = 0; slice < count; slice += divide_up(count, kMostSlicesShown))
    gallery.pictures.push_back({draw_between(result.slices[slice], low, high, kWidestSlice),
                                fmt::format("{:.1f} nm", depth_of(result, slice))});
  page.blocks.insert(
      page.blocks.end(),
      {report::Heading{"Slices"},
       report::Paragraph{fmt::format(
           "Depths are from the specimen's middle. Black is {:.2f} rad and white is {:.2f} in all.",
           low, high)},
       std::move(gallery)});
}

void add_probe(const ptycho::Result& result, report::Page& page) {
  std::vector<double> powers;
  for (const auto& mode : result.probe)
    powers.push_back(std::accumulate(mode.values.begin(), mode.values.end(), 0.0,
                                     [](double sum, auto z) { return sum + std::norm(z); }));
  report::Gallery gallery{4};
  for (std::size_t mode = 0; mode < powers.size(); ++mode) {
    const auto brightest =
        std::ranges::max(result.probe[mode].values, {}, [](auto z) { return std::norm(z); });
    gallery.pictures.push_back(
        {draw_complex(result.probe[mode], std::abs(brightest)),
         fmt::format("{:.1f}% of the beam",
                     100 * powers[mode] / std::reduce(powers.begin(), powers.end()))});
  }
  page.blocks.insert(
      page.blocks.end(),
      {report::Heading{"Probe"},
       report::Paragraph{
           fmt::format("Each mode as it meets the first slice, {:.1f} Å across. Hue is phase and "
                       "brightness is amplitude.",
                       static_cast<double>(result.probe[0].shape.columns) * result.pixel_size_A)},
       std::move(gallery)});
}

void add_shifts(const ptycho::Result& result, report::Page& page) {
  const stem::Calibration& calibration = result.calibration;
  const auto [a, b, c, d] = calibration.scan_matrix_A;
  const double step = calibration.column_step_A();
  const std::complex<double> row_step(std::abs(a * d - b * c) / step, (a * b + c * d) / step);
  Image<std::complex<float>> shifts(calibration.scan_shape);
  for (Index frame = 0; frame < shifts.shape.size(); ++frame) {
    const Index row = frame / shifts.shape.columns;
    const Index column = frame % shifts.shape.columns;
    const auto meant =
        static_cast<double>(row) * row_step + std::complex(0.0, static_cast<double>(column) * step);
    shifts.values[frame] =
        std::complex<double>(result.positions(frame, 0), result.positions(frame, 1)) - meant;
  }
  const auto mean = std::reduce(shifts.values.begin(), shifts.values.end()) /
                    static_cast<float>(shifts.shape.size());
  double longest = 1e-3;
  for (auto& shift : shifts.values) longest = std::max<double>(longest, std::abs(shift -= mean));
  const auto root = [](Image<float> pattern) {
    for (float& value : pattern.values) value = std::sqrt(std::max(value, 0.0F));
    return pattern;
  };
  const Image<float> measured = root(result.measured_pattern);
  const double brightest = std::ranges::max(measured.values);
  page.blocks.insert(
      page.blocks.end(),
      {report::Heading{"Fit"},
       report::Gallery{3,
                       {{draw_between(measured, 0, brightest, kWidestPicture),
                         "A measured pattern that was held out, by the root of its counts."},
                        {draw_between(root(result.modelled_pattern), 0, brightest, kWidestPicture),
                         "What the model predicts for it."},
                        {draw_complex(shifts, longest),
                         fmt::format("Each position's shift from the raster. Red points down, and "
                                     "the brightest is {:.2f} Å long.",
                                     longest)}}}});
}

void add_plots(const ptycho::Result& result, report::Page& page) {
  std::vector<double> passes(result.misfits.size());
  std::iota(passes.begin(), passes.end(), 1);
  if (passes.size() > 1) {
    page.blocks.emplace_back(
        report::LinePlot{"Pass",
                         "Misfit",
                         fmt::format("The misfit of the held-out patterns. The last {} passes are "
                                     "over the whole scan, and the others over a patch.",
                                     result.passes),
                         {{"", passes, result.misfits}}});
  }
  auto rings = result.ring_correlation;
  const std::vector<double>& frequencies = rings["frequency_inv_A"];
  if (frequencies.size() < 2 || rings["correlation"].size() != frequencies.size() ||
      rings["threshold"].size() != frequencies.size())
    return;
  page.blocks.emplace_back(report::LinePlot{"Cycles an ångström",
                                            "Correlation",
                                            "The ring correlation of two halves of the scan.",
                                            {{"correlation", frequencies, rings["correlation"]},
                                             {"threshold", frequencies, rings["threshold"]}}});
}

void add_choices(const ptycho::Result& result, report::Page& page) {
  report::Table trials{{"Change that was tried", "Gain"}};
  for (const auto& [name, gain] : result.trials)
    trials.rows.push_back({name, fmt::format("{:.1f}%", 100 * gain)});
  report::Facts chosen;
  for (const auto& [name, value] : result.chosen)
    chosen.items.emplace_back(name, fmt::format("{:.3g}", value));
  page.blocks.insert(page.blocks.end(), {report::Heading{"Choices"}, chosen, trials});
}

}  // namespace

std::array<double, 2> range_of_slices(const ptycho::Result& result) {
  double low = 0;
  double high = 0;
  for (const Image<float>& slice : result.slices) {
    low = std::min(low, quantile({slice.values.begin(), slice.values.end()}, 0.02));
    high = std::max<double>(high, std::ranges::max(slice.values));
  }
  return {low, high};
}

std::string report_html(const ptycho::Result& result) {
  report::Page page = start_page(
      result.source, "Multislice reconstruction",
      fmt::format(
          "The model predicts {:.1f}% of how the held-out patterns vary beyond their noise.",
          100 * (1 - result.unexplained)),
      result.warnings);
  add_overview(result, page);
  page.blocks.insert(page.blocks.end(),
                     {report::Heading{"What was found"}, report::Facts{summarize(result)}});
  add_slices(result, page);
  add_probe(result, page);
  add_shifts(result, page);
  add_plots(result, page);
  add_choices(result, page);
  add_provenance({result.source, result.calibration, result.settings, result.assay_version,
                  result.backend, result.threads, result.seconds},
                 page);
  return report::to_html(page);
}

}  // namespace assay::jobs
