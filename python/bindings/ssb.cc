#include "assay/ssb/ssb.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "shared.h"

namespace assay::python {
namespace {

using Named = std::map<std::string, double>;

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

void construct(ssb::SSB* self, const Frames& frames, std::optional<double> voltage_kV,
               std::optional<double> semiangle_mrad, std::optional<double> scan_step_A,
               std::optional<Pair> scan_shape, std::optional<double> detector_step_mrad,
               std::optional<std::array<double, 2>> center_px, bool clean,
               const std::string& device, int threads, Index memory_bytes) {
  new (self) ssb::SSB(frames, {voltage_kV,
                               semiangle_mrad,
                               scan_step_A,
                               to_shape(scan_shape),
                               detector_step_mrad,
                               center_px,
                               clean,
                               {parse_device(device), threads, memory_bytes, answer_signals()}});
}

}  // namespace

NB_MODULE(_ssb, module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::module_::import_("assay._core");

  module.def("wavefront_error", [](const Named& a, const Named& b, double voltage_kV,
                                   double semiangle_mrad) {
    return ssb::wavefront_error(from_names(a), from_names(b), voltage_kV, semiangle_mrad);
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
    out.aberrations = from_names(aberrations);
    out.options.search = ssb::parse_search(search);
    return out;
  });

  nb::class_<ssb::SSB>(module, "SSB")
      .def("__init__", &construct, "frames"_a, "voltage_kV"_a.none(), "semiangle_mrad"_a.none(),
           "scan_step_A"_a.none(), "scan_shape"_a.none(), "detector_step_mrad"_a.none(),
           "center_px"_a.none(), "clean"_a, "device"_a, "threads"_a, "memory_bytes"_a, ReleaseGil())
      .def_prop_ro("calibration", &ssb::SSB::calibration)
      .def("mean_pattern",
           [](const ssb::SSB& self) {
             Image<float> pattern = self.mean_pattern();
             return view_of(pattern).cast(nb::rv_policy::copy);
           })
      .def(
          "find_aberrations",
          [](const ssb::SSB& self, const std::string& search, std::optional<double> rotation_deg,
             std::optional<bool> transposed, const Named& aberrations) {
            return self.find_aberrations(
                {ssb::parse_search(search), rotation_deg, transposed, aberrations});
          },
          "search"_a, "rotation_deg"_a.none(), "transposed"_a.none(), "aberrations"_a, ReleaseGil())
      .def(
          "reconstruct",
          [](const ssb::SSB& self, const ssb::Fit& fit, std::optional<int> factor) {
            return self.reconstruct(fit, factor).record();
          },
          "fit"_a, "upsampling_factor"_a.none(), ReleaseGil());
}

}  // namespace assay::python
