#include "assay/ssb/ssb.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "shared.h"
#include "ssb/fit/tpe.h"

namespace assay::python {
namespace {

using Named = std::map<std::string, double>;
template <typename T>
using Plane = nb::ndarray<const T, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

template <typename T>
Image<T> to_image(const std::optional<Plane<T>>& array) {
  if (!array) return {};
  Image<T> image({static_cast<Index>(array->shape(0)), static_cast<Index>(array->shape(1))});
  std::copy_n(array->data(), array->size(), image.values.begin());
  return image;
}

ssb::Aberrations from_names(const Named& values) {
  ssb::Aberrations aberrations;
  for (const auto& [name, value] : values) aberrations[name] = value;
  return aberrations;
}

nb::dict to_names(const ssb::Aberrations& aberrations) {
  nb::dict values;
  for (const std::string_view name : ssb::Aberrations::kNames)
    values[nb::cast(name)] = aberrations[name];
  return values;
}

ssb::Settings make_settings(std::optional<double> voltage_kV, std::optional<double> semiangle_mrad,
                            std::optional<double> scan_step_A, std::optional<Pair> scan_shape,
                            std::optional<double> detector_step_mrad,
                            std::optional<std::array<double, 2>> center_px, bool clean,
                            const std::string& device, int threads, Index memory_bytes,
                            std::optional<std::array<Index, 4>> region,
                            const std::optional<Plane<std::uint8_t>>& mask, Index taper_px,
                            std::optional<std::array<double, 4>> scan_matrix_A,
                            const std::optional<Plane<float>>& vacuum_probe, Index bin) {
  return {voltage_kV,
          semiangle_mrad,
          scan_step_A,
          to_shape(scan_shape),
          detector_step_mrad,
          center_px,
          clean,
          {parse_device(device), threads, memory_bytes, answer_signals()},
          region,
          to_image(mask),
          taper_px,
          scan_matrix_A,
          to_image(vacuum_probe),
          bin};
}

template <Image<float> ssb::Result::*kMember>
FloatArray image_of(ssb::Result& result) {
  return view_of(result.*kMember);
}

}  // namespace

NB_MODULE(_ssb, module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::module_::import_("assay._core");

  module.def("wavefront_error", [](const Named& a, const Named& b, double voltage_kV,
                                   double semiangle_mrad) {
    return ssb::wavefront_error(from_names(a), from_names(b), voltage_kV, semiangle_mrad);
  });

  // For comparing the broad search with Optuna: the log densities of the good trials of one
  // coordinate, and then of the rest.
  module.def("tpe_log_densities",
             [](const std::vector<double>& history, const std::vector<double>& scores,
                const std::vector<double>& points) {
               ssb::Tpe sampler(1, 0, ssb::cpu::log_densities);
               for (std::size_t i = 0; i < history.size(); ++i)
                 sampler.record({history[i]}, scores.at(i));
               Image<double> twice({2, std::ssize(points)});
               std::ranges::copy(points, std::ranges::copy(points, twice.values.begin()).out);
               return ssb::cpu::log_densities(sampler.mixtures(), twice).values;
             });

  nb::class_<ssb::Calibration>(module, "Calibration")
      .def_ro("voltage_kV", &ssb::Calibration::voltage_kV)
      .def_ro("semiangle_mrad", &ssb::Calibration::semiangle_mrad)
      .def_ro("scan_step_A", &ssb::Calibration::scan_step_A)
      .def_prop_ro("scan_shape",
                   [](const ssb::Calibration& self) { return to_pair(self.scan_shape); })
      .def_ro("detector_step_mrad", &ssb::Calibration::detector_step_mrad)
      .def_prop_ro("center_px",
                   [](const ssb::Calibration& self) {
                     return std::pair(self.center_px[0], self.center_px[1]);
                   })
      .def_ro("disk_radius_px", &ssb::Calibration::disk_radius_px)
      .def_ro("disk_pixels", &ssb::Calibration::disk_pixels)
      .def_ro("bad_pixels", &ssb::Calibration::bad_pixels)
      .def_ro("bad_frames", &ssb::Calibration::bad_frames)
      .def_ro("scan_matrix_A", &ssb::Calibration::scan_matrix_A)
      .def_ro("descan_px", &ssb::Calibration::descan_px);

  nb::class_<ssb::Fit>(module, "Fit")
      .def_prop_ro("aberrations", [](const ssb::Fit& self) { return to_names(self.aberrations); })
      .def_ro("rotation_deg", &ssb::Fit::rotation_deg)
      .def_ro("transposed", &ssb::Fit::transposed)
      .def_ro("trusted_order", &ssb::Fit::trusted_order)
      .def_ro("rotation_resolved", &ssb::Fit::rotation_resolved)
      .def_ro("agreement", &ssb::Fit::agreement)
      .def_ro("signal_z", &ssb::Fit::signal_z)
      .def_ro("explained", &ssb::Fit::explained)
      .def_ro("seconds", &ssb::Fit::seconds)
      .def_ro("warnings", &ssb::Fit::warnings)
      .def_prop_ro(
          "tilt_mrad",
          [](const ssb::Fit& self) { return std::pair(self.tilt_mrad[0], self.tilt_mrad[1]); })
      .def_ro("depth_spread_nm", &ssb::Fit::depth_spread_nm)
      .def_ro("errors", &ssb::Fit::errors)
      .def_ro("trials", &ssb::Fit::trials)
      .def_prop_ro("tilt", [](const ssb::Fit& self) { return self.options.tilt; })
      .def_prop_ro("seed", [](const ssb::Fit& self) { return self.options.seed; })
      .def_prop_ro("defocus_range_nm",
                   [](const ssb::Fit& self) { return self.options.defocus_range_nm; })
      .def_prop_ro("other_branch", [](const ssb::Fit& self) { return self.options.other_branch; })
      .def_prop_ro("search", [](const ssb::Fit& self) { return ssb::name_of(self.options.search); })
      .def_prop_ro("held", [](const ssb::Fit& self) { return self.options.aberrations; })
      .def_prop_ro("held_rotation_deg",
                   [](const ssb::Fit& self) { return self.options.rotation_deg; })
      .def_prop_ro("held_transposed", [](const ssb::Fit& self) { return self.options.transposed; });

  module.def("make_fit", [](const nb::object& fit) {
    const auto field = [&](const char* name, auto& target) {
      if (!nb::try_cast(nb::object(fit.attr(name)), target)) {
        throw nb::type_error(("The fit's " + std::string(name) + " has the wrong type.").c_str());
      }
    };
    ssb::Fit out;
    Named aberrations;
    std::string search;
    field("aberrations", aberrations);
    field("rotation_deg", out.rotation_deg);
    field("transposed", out.transposed);
    field("trusted_order", out.trusted_order);
    field("rotation_resolved", out.rotation_resolved);
    field("agreement", out.agreement);
    field("signal_z", out.signal_z);
    field("explained", out.explained);
    field("seconds", out.seconds);
    field("warnings", out.warnings);
    field("search", search);
    field("held", out.options.aberrations);
    field("held_rotation_deg", out.options.rotation_deg);
    field("held_transposed", out.options.transposed);
    field("tilt_mrad", out.tilt_mrad);
    field("depth_spread_nm", out.depth_spread_nm);
    field("errors", out.errors);
    field("trials", out.trials);
    field("tilt", out.options.tilt);
    field("seed", out.options.seed);
    field("defocus_range_nm", out.options.defocus_range_nm);
    field("other_branch", out.options.other_branch);
    if (!out.trials.empty())
      out.options.trials = static_cast<int>(out.trials.begin()->second.size());
    out.aberrations = from_names(aberrations);
    out.options.search = ssb::parse_search(search);
    return out;
  });

  nb::class_<ssb::Settings> settings(module, "Settings");
  nb::class_<ssb::SearchOptions> search_options(module, "SearchOptions");
  nb::class_<ssb::ImageOptions> image_options(module, "ImageOptions");
  module.def("make_settings", &make_settings, "voltage_kV"_a.none(), "semiangle_mrad"_a.none(),
             "scan_step_A"_a.none(), "scan_shape"_a.none(), "detector_step_mrad"_a.none(),
             "center_px"_a.none(), "clean"_a, "device"_a, "threads"_a, "memory_bytes"_a,
             "region"_a.none(), "mask"_a.none(), "taper_px"_a, "scan_matrix_A"_a.none(),
             "vacuum_probe"_a.none(), "bin"_a);
  module.def(
      "make_search",
      [](const std::string& search, std::optional<double> rotation_deg,
         std::optional<bool> transposed, const Named& aberrations, bool tilt, int trials,
         std::uint64_t seed, std::optional<std::array<double, 2>> defocus_range_nm,
         bool other_branch) {
        return ssb::SearchOptions{
            ssb::parse_search(search), rotation_deg, transposed, aberrations, tilt, trials, seed,
            defocus_range_nm,          other_branch};
      },
      "search"_a, "rotation_deg"_a.none(), "transposed"_a.none(), "aberrations"_a, "tilt"_a,
      "trials"_a, "seed"_a, "defocus_range_nm"_a.none(), "other_branch"_a);
  module.def(
      "make_image",
      [](const std::string& method, std::optional<double> damping, std::optional<double> lowpass,
         std::optional<double> highpass) {
        return ssb::ImageOptions{ssb::parse_method(method), damping, lowpass, highpass};
      },
      "method"_a, "damping"_a.none(), "lowpass_inv_A"_a.none(), "highpass_inv_A"_a.none());

  nb::class_<ssb::Result>(module, "Result")
      .def_ro("fit", &ssb::Result::fit)
      .def_ro("calibration", &ssb::Result::calibration)
      .def_prop_ro("json", &ssb::Result::json)
      .def_prop_ro("ring_frequencies",
                   [](const ssb::Result& self) { return self.rings.frequency_inv_A; })
      .def_prop_ro("ring_correlation",
                   [](const ssb::Result& self) { return self.rings.correlation; })
      .def_prop_ro("phase", image_of<&ssb::Result::phase>)
      .def_prop_ro("mean_pattern", image_of<&ssb::Result::mean_pattern>)
      .def_prop_ro("amplitude", image_of<&ssb::Result::amplitude>)
      .def_prop_ro("bright_field", image_of<&ssb::Result::bright_field>)
      .def_prop_ro("dark_field", image_of<&ssb::Result::dark_field>);

  module.def("check_refit", [](const std::string& name) { ssb::parse_refit(name); });
  module.def("reuse_calibration",
             [](const ssb::Result& earlier, const Frames& frames, const ssb::Settings& given) {
               return ssb::reuse_calibration(earlier, frames.info(), given);
             });
  module.def("reuse_optics", [](const ssb::Result& earlier, const std::string& refit,
                                const ssb::SearchOptions& given) {
    return ssb::reuse_optics(earlier.fit, ssb::parse_refit(refit), given);
  });

  nb::class_<ssb::SSB>(module, "SSB")
      .def(nb::init<std::shared_ptr<const Frames>, const ssb::Settings&>(), ReleaseGil())
      .def_prop_ro("calibration", &ssb::SSB::calibration)
      .def("mean_pattern",
           [](const ssb::SSB& self) {
             Image<float> pattern = self.mean_pattern();
             return view_of(pattern).cast(nb::rv_policy::copy);
           })
      .def("find_aberrations", &ssb::SSB::find_aberrations, ReleaseGil())
      .def(
          "reconstruct",
          [](const ssb::SSB& self, const ssb::Fit& fit, std::optional<int> factor,
             const ssb::ImageOptions& image) { return self.reconstruct(fit, factor, image); },
          "fit"_a, "upsampling_factor"_a.none(), "image"_a, ReleaseGil());
}

}  // namespace assay::python
