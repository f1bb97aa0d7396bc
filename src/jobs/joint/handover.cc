#include "assay/jobs/handover.h"

#include <fmt/format.h>

#include <Eigen/Geometry>
#include <nlohmann/json.hpp>

#include <numeric>

#include "core/fields.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "core/text.h"
#include "jobs/joint/handover_probe.h"
#include "stem/calibration/given.h"

namespace assay::jobs {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 5> kTools{"ptyrad", "phaser", "py4dstem", "quantem",
                                                 "abtem"};

// The axes that a tool's probe has: assay's azimuth a is `first + sense * a` there, in degrees.
struct Azimuths {
  double first = 0;
  double sense = 1;

  // With the second axis taken for the first.
  [[nodiscard]] Azimuths exchanged() const { return {90 - first, -sense}; }
};

class Translation {
 public:
  Translation(const Experiment& experiment, bool at_entrance)
      : experiment_(experiment),
        known_(experiment.calibration),
        optics_(experiment.optics),
        step_mrad_(known_.detector_step_mrad / static_cast<double>(experiment.bin)),
        turn_(Eigen::Rotation2Dd(kDegree * optics_.rotation_deg).toRotationMatrix()),
        steps_(fitted_steps(experiment)),
        detector_(experiment.detector) {
    if (at_entrance && experiment.stack != nullptr)
      optics_.aberrations["C10_nm"] += experiment.stack->first_slice_nm;
    for (std::size_t axis = 0; axis < 2; ++axis)
      centre_.at(axis) =
          static_cast<double>(experiment.bin) * (known_.center_px.at(axis) + 0.5) - 0.5;
  }

  [[nodiscard]] Handover for_abtem() const {
    constexpr double kSideInRadii = 6;
    Json settings = beam_in_ev();
    settings.update(name_terms({}, kDegree));
    const Index side = std::clamp<Index>(
        round_up(std::lround(kSideInRadii * known_.disk_radius_px), 16), 64, 2048);
    const double step =
        std::max(known_.detector_step_mrad, kSideInRadii * known_.semiangle_mrad / 2048);
    return finish(settings, {{side, side}, step, Eigen::Matrix2d::Identity()},
                  fitted_positions(experiment_));
  }

  // It cannot transpose, so its patterns must be transposed beforehand.
  [[nodiscard]] Handover for_quantem() const {
    Json direct = beam_in_ev();
    direct["rotation_angle"] = optics_.rotation_deg;
    direct["aberration_coefs"] = name_terms({}, kDegree);
    const Json dataset{
        {"sampling", {steps_.col(0).norm(), steps_.col(1).norm(), step_mrad_, step_mrad_}},
        {"units", {"A", "A", "mrad", "mrad"}}};
    return finish({{"transpose", optics_.transposed}, {"dataset", dataset}, {"direct", direct}},
                  {flipped(detector_), step_mrad_, turn_, false}, fitted_positions(experiment_));
  }

  // It leaves the patterns as they are, and turns and transposes the positions itself.
  [[nodiscard]] Handover for_py4dstem() const {
    Json constructor = beam_in_ev();
    // Its soft edge ends at the cutoff.
    constructor.update(
        {{"semiangle_cutoff", known_.semiangle_mrad + step_mrad_ / 2}, {"rolloff", step_mrad_}});
    constructor["polar_parameters"] =
        name_terms(optics_.transposed ? unturned().exchanged() : unturned(), kDegree);
    if (slices() > 1)
      constructor.update({{"num_slices", slices()}, {"slice_thicknesses", slice_A()}});
    const Json preprocess{{"force_com_rotation", optics_.rotation_deg},
                          {"force_com_transpose", optics_.transposed},
                          {"force_scan_sampling", steps_.col(1).norm()},
                          {"force_angular_sampling", step_mrad_}};
    const stem::Model model{.rotation = kDegree * optics_.rotation_deg,
                            .transposed = optics_.transposed};
    return finish({{"constructor", constructor}, {"preprocess", preprocess}},
                  {detector_, step_mrad_, model.detector_to_scan(), false,
                   experiment_.counts / static_cast<double>(detector_.size())},
                  fitted_positions(experiment_));
  }

  [[nodiscard]] Handover for_phaser() const {
    // It conjugates its probe in real space, which turns the wavefront by 180 degrees.
    const Azimuths axes{unturned().exchanged().first + 180, -1};
    Json terms = Json::array();
    for (const auto& [n, m, index] : stem::kTerms) {
      if (index > 0 && size_A(index) != 0)
        terms.push_back({{"n", n},
                         {"m", m},
                         {"mag", size_A(index)},
                         {"angle", m > 0 ? m * azimuth(index, axes) : 0}});
    }
    const Json probe{{"type", "focused"},
                     {"conv_angle", known_.semiangle_mrad},
                     {"defocus", size_A(0)},
                     {"aberrations", terms}};
    const double step = steps_.col(1).norm();
    const Eigen::Matrix2d affine = steps_ / step;
    const Json scan{{"type", "raster"},
                    {"shape", {known_.scan_shape.rows, known_.scan_shape.columns}},
                    {"step_size", step},
                    {"affine", {{affine(0, 0), affine(0, 1)}, {affine(1, 0), affine(1, 1)}}},
                    {"rotation", -optics_.rotation_deg}};
    Json plan{{"raw_data",
               {{"type", "manual"},
                {"kv", known_.voltage_kV},
                {"diff_step", step_mrad_},
                {"det_flips", {false, false, optics_.transposed}}}},
              {"init", {{"probe", probe}, {"scan", scan}}},
              {"post_init", Json::array({"diffraction_align"})}};
    if (slices() > 1)
      plan["slices"] = {{"n", slices()},
                        {"total_thickness", static_cast<double>(slices()) * slice_A()}};
    return finish(plan, {flipped(detector_), step_mrad_, turn_}, centred_and_unturned());
  }

  // It needs square patterns with the disk in the middle, and crops them after transposing.
  [[nodiscard]] Handover for_ptyrad() const {
    const Shape centre = flipped({std::lround(centre_[0]), std::lround(centre_[1])});
    const Shape whole = flipped(detector_);
    const Index half = std::min(
        {centre.rows, centre.columns, whole.rows - centre.rows, whole.columns - centre.columns});
    if (half < 1) reject("The disk's centre is not within the detector.");
    const auto [rows, columns] = known_.scan_shape;
    const double down = steps_.col(0).norm();
    const double across = steps_.col(1).norm();
    const double turn_deg =
        std::atan2(-steps_(0, 1), steps_(1, 1)) / kDegree - optics_.rotation_deg;
    const double mirror = steps_.determinant() < 0 ? -1 : 1;
    Json given{{"probe_kv", known_.voltage_kV},
               {"probe_conv_angle", known_.semiangle_mrad},
               {"probe_aberrations", name_terms(unturned().exchanged(), 1)},
               {"meas_Npix", 2 * half},
               {"meas_calibration", {{"mode", "da"}, {"value", step_mrad_}}},
               {"meas_flipT", {0, 0, optics_.transposed ? 1 : 0}},
               {"meas_crop",
                {nullptr,
                 nullptr,
                 {centre.rows - half, centre.rows + half},
                 {centre.columns - half, centre.columns + half}}},
               {"pos_N_scan_slow", rows},
               {"pos_N_scan_fast", columns},
               {"pos_scan_step_size", (down + across) / 2},
               {"pos_scan_flipT", {mirror < 0 ? 1 : 0, 0, 0}},
               {"pos_scan_affine", {1, 2 * (down - across) / (down + across), turn_deg, 0}},
               {"obj_Nlayer", slices()},
               {"obj_slice_thickness", slices() > 1 ? slice_A() : 1}};
    const ProbeGrid grid{{2 * half, 2 * half}, step_mrad_, turn_};
    return finish({{"init_params", given}}, grid,
                  centred_and_unturned() / grid.pixel_size_A(known_.voltage_kV)[0]);
  }

 private:
  [[nodiscard]] Shape flipped(Shape shape) const {
    return optics_.transposed ? Shape{shape.columns, shape.rows} : shape;
  }
  [[nodiscard]] Azimuths unturned() const { return {-optics_.rotation_deg, 1}; }
  [[nodiscard]] Index slices() const {
    return experiment_.stack != nullptr ? std::ssize(experiment_.stack->slices) : 1;
  }
  [[nodiscard]] double slice_A() const { return 10 * experiment_.stack->slice_thickness_nm; }
  [[nodiscard]] double size_A(int index) const { return 10 * optics_.aberrations.values.at(index); }
  [[nodiscard]] double azimuth(int index, Azimuths axes) const {
    return std::remainder(axes.first + axes.sense * optics_.aberrations.values.at(index + 1), 360);
  }

  [[nodiscard]] Json beam_in_ev() const {
    return {{"energy", 1000 * known_.voltage_kV}, {"semiangle_cutoff", known_.semiangle_mrad}};
  }

  [[nodiscard]] Json name_terms(Azimuths axes, double per_degree) const {
    Json terms = Json::object();
    for (const auto& [n, m, index] : stem::kTerms) {
      if (index > 0 && size_A(index) == 0) continue;
      terms[fmt::format("C{}{}", n, m)] = size_A(index);
      if (m > 0) terms[fmt::format("phi{}{}", n, m)] = per_degree * azimuth(index, axes);
    }
    return terms;
  }

  [[nodiscard]] Eigen::Matrix2Xd centred_and_unturned() const {
    const Eigen::Matrix2Xd places = turn_.transpose() * fitted_positions(experiment_);
    return places.colwise() - places.rowwise().mean();
  }

  [[nodiscard]] Handover finish(const Json& settings, const ProbeGrid& grid,
                                const Eigen::Matrix2Xd& positions) const {
    Array places = Array::of(std::span(positions.data(), positions.size()));
    places.shape = {positions.cols(), 2};
    return {settings.dump(2), draw_probe(experiment_, optics_, grid), std::move(places),
            grid.pixel_size_A(known_.voltage_kV)};
  }

  const Experiment& experiment_;
  const stem::Calibration& known_;
  stem::Optics optics_;
  double step_mrad_;
  Eigen::Matrix2d turn_;
  Eigen::Matrix2d steps_;
  Shape detector_;
  std::array<double, 2> centre_{};
};

template <typename Result>
Experiment experiment_of(const Result& result, const stem::Optics& optics) {
  const std::vector<float>& mean = result.mean_pattern.values;
  return {optics, result.calibration, result.source.detector_shape, result.settings.bin,
          std::accumulate(mean.begin(), mean.end(), 0.0)};
}

}  // namespace

Tool parse_tool(std::string_view name) {
  return static_cast<Tool>(find_choice("tool", kTools, lower_case(name)));
}

std::string_view name_of(Tool tool) { return kTools.at(static_cast<std::size_t>(tool)); }

Experiment Experiment::of(const ssb::Result& result) { return experiment_of(result, result.fit); }

Experiment Experiment::of(const ptycho::Result& result) {
  Experiment experiment = experiment_of(result, result.optics);
  experiment.stack = &result;
  return experiment;
}

Handover hand_over(const Experiment& experiment, Tool tool) {
  const stem::Calibration& known = experiment.calibration;
  const auto is_within = [](Shape shape, Index most) {
    return std::min(shape.rows, shape.columns) > 0 && std::max(shape.rows, shape.columns) <= most;
  };
  if (!is_within(experiment.detector, kMaxDetectorSide) ||
      !is_within(known.scan_shape, kMaxScanSide) || experiment.bin < 1 ||
      !(known.detector_step_mrad > 0))
    reject("The calibration is damaged: it has no sizes that a scan could have.");
  stem::check_optics(experiment.optics, known);
  // In the order of Tool. quantem's direct methods take the optics at mid-depth.
  constexpr std::array kMakers{&Translation::for_ptyrad, &Translation::for_phaser,
                               &Translation::for_py4dstem, &Translation::for_quantem,
                               &Translation::for_abtem};
  return (Translation(experiment, tool != Tool::quantem).*
          kMakers.at(static_cast<std::size_t>(tool)))();
}

}  // namespace assay::jobs
