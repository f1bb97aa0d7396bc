#include "jobs/describe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numbers.h"
#include "report/text.h"

namespace assay::jobs {

std::optional<double> error_of(const Errors& errors, std::string_view name) {
  const auto found = errors.find(std::string(name));
  return found == errors.end() ? std::nullopt : std::optional(found->second);
}

// An error keeps two figures if it starts with 1 or 2, and otherwise one.
std::string with_error(double value, std::optional<double> error, int decimals, double unit) {
  if (!(error > 0) || !std::isfinite(*error)) return fmt::format("{:.{}f}", value / unit, decimals);
  const int place = static_cast<int>(std::floor(std::log10(*error / unit / 2.95)));
  const auto spell = [&, step = std::pow(10.0, place)](double number) {
    return fmt::format("{:.{}f}", 0 + step * std::round(number / unit / step), std::max(0, -place));
  };
  return spell(value) + " ± " + spell(*error);
}

std::pair<std::string, std::string> describe_dose(const Image<float>& mean_pattern,
                                                  const stem::Calibration& calibration) {
  const double counts =
      std::accumulate(mean_pattern.values.begin(), mean_pattern.values.end(), 0.0);
  const auto [a, b, c, d] = calibration.scan_matrix_A;
  const auto spell = [](double number) {
    if (!(number >= 100)) return fmt::format("{:.3g}", number);
    const double step = std::pow(10.0, std::floor(std::log10(number)) - 2);
    return fmt::format("{:.0f}", step * std::round(number / step));
  };
  return {"Dose", fmt::format("{} counts/Å² on the detector, {} a pattern",
                              spell(counts / std::abs(a * d - b * c)), spell(counts))};
}

std::vector<std::byte> figure_png(const Image<float>& image, io::PixelSize pixel,
                                  std::string_view quantity) {
  constexpr Index kSideOnAPage = 720;
  return io::encode_png(io::draw_figure(image, pixel, quantity, kSideOnAPage));
}

Rows describe_disk(const stem::Calibration& calibration, const stem::Settings& settings) {
  Rows rows;
  rows.emplace_back("Disk", fmt::format("radius {:.2f} px at ({:.2f}, {:.2f}), {:.4g} mrad a pixel",
                                        calibration.disk_radius_px, calibration.center_px[0],
                                        calibration.center_px[1], calibration.detector_step_mrad));
  if (calibration.ellipticity != 0) {
    rows.emplace_back("Oval", fmt::format("{}% longer at {:.1f}°",
                                          with_error(calibration.ellipticity,
                                                     calibration.ellipticity_error, 2, 0.01),
                                          calibration.ellipse_azimuth_deg));
  }
  if (calibration.dark_offset != 0)
    rows.emplace_back("Dark offset", fmt::format("{:.3g} counts", calibration.dark_offset));
  if (settings.clean) {
    rows.emplace_back(
        "Cleaned", fmt::format("{} pixels, {} frames, {:.2f} px of descan", calibration.bad_pixels,
                               calibration.bad_frames, calibration.descan_px));
  }
  return rows;
}

void add_aberrations(const stem::Aberrations& aberrations, const Errors& errors, Rows& rows) {
  const auto& names = stem::Aberrations::kNames;
  const auto& values = aberrations.values;
  rows.emplace_back("Defocus (-C10)",
                    with_error(0 - values[0], error_of(errors, names[0])) + " nm");
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool higher_order = i > 2;
    if (!names[i].starts_with('C') || (higher_order && values[i] == 0)) continue;
    const double size = std::abs(values[i]);
    const auto [unit, nm] = size >= 1e6   ? std::pair{"mm", 1e6}
                            : size >= 1e3 ? std::pair{"µm", 1e3}
                                          : std::pair{"nm", 1.0};
    std::string text =
        fmt::format("{} {}", with_error(values[i], error_of(errors, names[i]), 2, nm), unit);
    if (names[i][2] != '0')
      text += fmt::format(" at {}°", with_error(values[i + 1], error_of(errors, names[i + 1]), 1));
    rows.emplace_back(names[i].substr(0, 3), text);
  }
}

io::Colour to_colour(double red, double green, double blue) {
  const auto byte = [](double x) {
    return static_cast<std::uint8_t>(x > 0 ? 255 * std::min(x, 1.0) : 0);
  };
  return {byte(red), byte(green), byte(blue)};
}

std::vector<std::byte> draw_complex(const Image<std::complex<float>>& image, double brightest) {
  Image<io::Colour> picture(image.shape);
  std::ranges::transform(image.values, picture.values.begin(), [&](std::complex<double> z) {
    const auto channel = [&](int third) {
      return std::min(1.0, std::abs(z) / brightest) *
             (0.55 + 0.45 * std::cos(std::arg(z) - 2 * kPi * third / 3));
    };
    return to_colour(channel(0), channel(1), channel(2));
  });
  return io::encode_png(picture);
}

report::Page start_page(const FramesInfo& source, const char* otherwise, std::string verdict,
                        const std::vector<std::string>& warnings) {
  report::Page page{source.files.empty() ? otherwise : source.files[0].filename().string()};
  page.blocks.emplace_back(report::Paragraph{std::move(verdict)});
  for (const std::string& warning : warnings)
    page.blocks.emplace_back(report::Paragraph{"Warning: " + warning});
  return page;
}

void add_provenance(const Provenance& made, report::Page& page) {
  const stem::Calibration& calibration = made.calibration;
  const FramesInfo& source = made.source;
  report::Facts facts;
  if (!source.files.empty()) facts.items.emplace_back("File", source.files[0].string());
  if (!source.dataset.empty()) facts.items.emplace_back("Dataset", source.dataset);
  facts.items.insert(
      facts.items.end(),
      {{"Format", source.summed > 1
                      ? fmt::format("{}, the sum of {} scans", source.format, source.summed)
                      : source.format},
       {"Scan", fmt::format("{} x {}, in steps of {:.4g} x {:.4g} Å", calibration.scan_shape.rows,
                            calibration.scan_shape.columns, calibration.row_step_A(),
                            calibration.column_step_A())},
       {"Detector", fmt::format("{} x {}, binned by {}", source.detector_shape.rows,
                                source.detector_shape.columns, made.settings.bin)},
       {"Beam",
        fmt::format("{:g} kV, {:.4g} mrad", calibration.voltage_kV, calibration.semiangle_mrad)},
       {"Made by",
        fmt::format("assay {} on {}, threads: {}", made.version, made.backend, made.threads)}});
  report::Table times{{"Stage", "Time"}};
  for (const auto& [stage, seconds] : made.seconds)
    times.rows.push_back({stage, report::duration(seconds)});
  page.blocks.insert(page.blocks.end(),
                     {report::Heading{"Source"}, facts, report::Heading{"Times"}, times});
}

}  // namespace assay::jobs
