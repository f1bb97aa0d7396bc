#include "assay/ssb/ssb.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>

#include "assay/jobs/joint.h"
#include "core/execution_fields.h"
#include "handover.h"
#include "ssb/fields.h"
#include "ssb/views.h"

namespace assay::python {
namespace {

using Named = std::map<std::string, double>;

// The arguments of SSB::reconstruct that follow the fit.
struct Imaging {
  std::optional<int> upsampling_factor;
  ssb::ImageOptions options;
};

Fields imaging_fields(Imaging& imaging) {
  return join({{ssb::upsampling_field(imaging.upsampling_factor)}, fields_of(imaging.options)});
}

template <typename Known>
ssb::Result reconstruct(const ssb::SSB& engine, const Known& known, const Imaging& imaging) {
  return engine.reconstruct(known, imaging.upsampling_factor, imaging.options);
}

Fields settings_fields(ssb::Settings& settings) {
  return join({fields_of(settings),
               {device_field(settings.execution)},
               resource_fields(settings.execution)});
}

ssb::Aberrations from_names(const Named& values) {
  ssb::Aberrations aberrations;
  for (const auto& [name, value] : values) aberrations[name] = value;
  return aberrations;
}

}  // namespace

NB_MODULE(_ssb, module) {
  nb::module_::import_("assay._core");

  module.def("wavefront_error", [](const Named& a, const Named& b, double voltage_kV,
                                   double semiangle_mrad) {
    return ssb::wavefront_error(from_names(a), from_names(b), voltage_kV, semiangle_mrad);
  });

  bind_declared<ssb::Settings>(module, "Settings", settings_fields);
  bind_declared<ssb::SearchOptions>(module, "SearchOptions", ssb::fields_of);
  bind_declared<Imaging>(module, "Imaging", imaging_fields);
  bind_declared<ssb::Calibration>(module, "Calibration", stem::fields_of);
  bind_declared<ssb::Optics>(module, "Optics", stem::fields_of);
  bind_declared<ssb::Fit>(module, "Fit", ssb::fields_of).def_rw("options", &ssb::Fit::options);
  bind_declared<ssb::Result>(module, "Result", ssb::fields_of)
      .def_ro("fit", &ssb::Result::fit)
      .def_ro("calibration", &ssb::Result::calibration)
      .def_prop_ro("json", &ssb::Result::json)
      .def_prop_ro("quantity",
                   [](const ssb::Result& self) {
                     return std::string(quantity_of(self.image_options.method));
                   })
      .def("transform",
           [](const ssb::Result& self, Index side) {
             auto [image, reach_inv_A] = ssb::diffractogram(self, side);
             return nb::make_tuple(view_of(image).cast(nb::rv_policy::copy), reach_inv_A);
           })
      .def("holding",
           [](const ssb::Result& self, ssb::Result values, const ssb::Fit& fit,
              const ssb::Calibration& calibration) {
             values.fit = fit;
             values.calibration = calibration;
             values.settings = self.settings;
             values.source = self.source;
             values.image_options = self.image_options;
             return values;
           })
      .def("__getstate__", &pickle<ssb::Result>)
      .def("__setstate__", &unpickle<ssb::Result>);

  module.def("hand_over", [](const ssb::Optics& optics, const ssb::Calibration& calibration,
                             std::array<Index, 2> detector, Index bin, double counts,
                             const std::string& tool) {
    return hand_over({optics, calibration, {detector[0], detector[1]}, bin, counts}, tool);
  });
  module.def("wavefront",
             [](const ssb::Optics& optics, const ssb::Calibration& calibration, Index side) {
               ssb::Result result;
               static_cast<ssb::Optics&>(result.fit) = optics;
               result.calibration = calibration;
               Image<float> chi = ssb::wavefront_map(result, side);
               return view_of(chi).cast(nb::rv_policy::copy);
             });
  module.def("reuse_calibration",
             [](const ssb::Result& earlier, const Frames& frames, const ssb::Settings& given) {
               return ssb::reuse_calibration(earlier, frames.info(), given);
             });
  module.def("reuse_optics", [](const ssb::Result& earlier, const std::string& refit,
                                const ssb::SearchOptions& given) {
    return ssb::reuse_optics(earlier.fit, ssb::parse_refit(refit), given);
  });

  nb::class_<ssb::SSB>(module, "SSB")
      .def(
          "__init__",
          [](ssb::SSB* self, const std::shared_ptr<const Frames>& frames, ssb::Settings settings) {
            settings.execution.progress = answer_signals();
            new (self) ssb::SSB(frames, settings);
          },
          ReleaseGil())
      .def_prop_ro("calibration", &ssb::SSB::calibration)
      .def_prop_ro("warnings", [](const ssb::SSB& self) { return ToPython()(self.warnings()); })
      .def("mean_pattern",
           [](const ssb::SSB& self) {
             Image<float> pattern = self.mean_pattern();
             return view_of(pattern).cast(nb::rv_policy::copy);
           })
      .def("find_aberrations", &ssb::SSB::find_aberrations, ReleaseGil())
      .def("settle_rivals", &jobs::settle_rivals, ReleaseGil())
      .def("reconstruct", reconstruct<ssb::Fit>, ReleaseGil())
      .def("reconstruct", reconstruct<ssb::Optics>, ReleaseGil());
}

}  // namespace assay::python
