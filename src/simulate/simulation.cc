#include <nlohmann/json.hpp>

#include <cmath>
#include <cstring>

#include "assay/simulate/simulate.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "simulate/counting.h"
#include "simulate/detector.h"
#include "simulate/multislice.h"
#include "simulate/scan_path.h"

namespace assay::simulate {
namespace {

void check_detector(const Options& options) {
  require_range("number of electrons", options.electrons, 0, 1e9);
  require_range("detector's blur", options.detector_blur_px, 0, 20, "pixels");
  require_range("dark offset", static_cast<double>(options.dark_offset), 0, 1e6);
  require_range("clipping level", static_cast<double>(options.clip.value_or(1)), 1, 4e9);
  if (options.electrons == 0 && (options.dark_offset != 0 || options.clip))
    reject("A dark offset and clipping are in counts, so they need a dose above zero.");
}

ElementType choose_element_type(const Options& options, const Microscope& microscope) {
  if (options.electrons == 0) return ElementType::float32;
  // A specimen can focus several times the disk's mean onto one pixel.
  const double brightest = 20 * options.electrons / (kPi * square(microscope.disk_radius_px));
  return brightest + static_cast<double>(options.dark_offset) < 60000 ? ElementType::uint16
                                                                      : ElementType::uint32;
}

}  // namespace

struct Simulation::State {
  Options options;
  Microscope microscope;
  Specimen specimen;
  Multislice multislice;
  ScanPath path;
};

Simulation::Simulation(const Options& given, const Execution& execution) {
  const Options options = complete_specimen(given);
  info_.set_dimensions(std::array{options.scan_shape.rows, options.scan_shape.columns,
                                  options.detector_shape.rows, options.detector_shape.columns});
  check_detector(options);
  ScanPath path(options);
  const Microscope microscope(options);
  info_.format = "simulation";
  info_.element_type = choose_element_type(options, microscope);
  info_.voltage_kV = options.voltage_kV;
  info_.scan_step_A = options.scan_step_A;

  Context context(execution);
  std::map<std::string, double> seconds;
  const Context::Stage stage(context, "specimen", seconds);
  const Window window(options, microscope);
  const double scan_radius = path.radius();
  const double window_radius =
      microscope.elongation * static_cast<double>(window.side) * window.pixel / std::sqrt(2.0);
  Specimen specimen =
      build_specimen(options, scan_radius + window_radius + 3, context.memory_limit());
  const Index side =
      window.side + 2 * std::lround(microscope.elongation * scan_radius / window.pixel) + 4;
  Multislice multislice(
      microscope, window,
      slice_specimen(context, specimen, microscope, options.absorption, side, window.pixel),
      options.detector_shape);
  state_ = std::make_unique<State>(
      State{options, microscope, std::move(specimen), std::move(multislice), std::move(path)});
}

Simulation::~Simulation() = default;

void Simulation::read_frames(Index first, Index count, std::byte* out) const {
  const Options& options = state_->options;
  const ScanPath& path = state_->path;
  for (Index frame = first; frame < first + count; ++frame, out += info_.frame_bytes()) {
    Image<float> pattern = state_->multislice.pattern(path.position(frame), path.descan_px(frame));
    blur_pattern(pattern, options.detector_blur_px);
    if (info_.element_type == ElementType::uint16) {
      draw_counts<std::uint16_t>(pattern.values, options, frame, out);
    } else if (info_.element_type == ElementType::uint32) {
      draw_counts<std::uint32_t>(pattern.values, options, frame, out);
    } else {
      std::memcpy(out, pattern.values.data(), info_.frame_bytes());
    }
  }
}

std::string Simulation::truth_json() const {
  const Options& options = state_->options;
  const Microscope& microscope = state_->microscope;
  nlohmann::ordered_json aberrations;
  for (const auto& [n, m, magnitude, azimuth, unwinding] : microscope.terms) {
    aberrations[fmt::format("C{}{}_nm", n, m)] = magnitude / 10;
    if (m > 0) aberrations[fmt::format("phi{}{}_deg", n, m)] = azimuth / kDegree;
  }
  const auto or_null = [](const auto& value) {
    return value ? nlohmann::ordered_json(*value) : nullptr;
  };
  return nlohmann::ordered_json{
      {"format_version", 1},
      {"specimen", options.specimen},
      {"thickness_nm", state_->specimen.thickness / 10},
      {"diameter_nm", or_null(options.diameter_nm)},
      {"coverage", or_null(options.coverage)},
      {"absorption", options.absorption},
      {"atom_blur_A", atom_blur(Window(options, microscope).pixel)},
      {"specimen_rotation_deg", options.specimen_rotation_deg},
      {"tilt_mrad", options.tilt_mrad},
      {"voltage_kV", options.voltage_kV},
      {"semiangle_mrad", options.semiangle_mrad},
      {"aberrations", aberrations},
      {"electrons", options.electrons},
      {"scan_shape", {options.scan_shape.rows, options.scan_shape.columns}},
      {"scan_step_A", options.scan_step_A},
      {"rotation_deg", options.rotation_deg},
      {"transposed", options.transposed},
      {"detector_shape", {options.detector_shape.rows, options.detector_shape.columns}},
      {"detector_step_mrad", options.semiangle_mrad / microscope.disk_radius_px},
      {"disk_radius_px", microscope.disk_radius_px},
      {"center_px", {microscope.center_px[0], microscope.center_px[1]}},
      {"descan_px", options.descan_px},
      {"source_size_A", options.source_size_A},
      {"focal_spread_nm", options.focal_spread_nm},
      {"detector_blur_px", options.detector_blur_px},
      {"ellipticity", options.ellipticity},
      {"ellipse_azimuth_deg", options.ellipse_azimuth_deg},
      {"drift_A", options.drift_A},
      {"line_jitter_A", options.line_jitter_A},
      {"row_shifts_A", state_->path.row_shifts()},
      {"dark_offset", options.dark_offset},
      {"clip", or_null(options.clip)},
      {"seed", options.seed}}
      .dump(2);
}

std::string Simulation::atoms_xyz() const {
  const Eigen::Vector2d middle = state_->path.middle();
  std::string text = fmt::format("{}\nformat_version=1\n", state_->specimen.atoms.size());
  for (const Atom& atom : state_->specimen.atoms) {
    const Eigen::Vector2d position = atom.position + middle;
    text += fmt::format("{} {:.4f} {:.4f} {:.4f}\n", atom.element.symbol, position[0], position[1],
                        atom.depth);
  }
  return text;
}

}  // namespace assay::simulate
