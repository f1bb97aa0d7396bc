#include "assay/ptycho/ptycho.h"

#include <nanobind/stl/complex.h>

#include "assay/jobs/joint.h"
#include "handover.h"
#include "ptycho/fields.h"

namespace assay::python {
namespace {

// It outlives the engine that read it.
struct Scan {
  std::shared_ptr<const stem::KnownScan> known;
};

template <typename T>
nb::list copies_of(const std::vector<Image<T>>& images) {
  nb::list arrays;
  for (const Image<T>& image : images) {
    const auto [rows, columns] = image.shape;
    arrays.append(nb::ndarray<nb::numpy, const T, nb::ndim<2>>(
                      image.values.data(),
                      {static_cast<std::size_t>(rows), static_cast<std::size_t>(columns)})
                      .cast(nb::rv_policy::copy));
  }
  return arrays;
}

}  // namespace

NB_MODULE(_ptycho, module) {
  using ptycho::Options;
  using ptycho::Reconstruction;
  using ptycho::Result;
  nb::module_::import_("assay._ssb");

  bind_declared<Options>(module, "Options", ptycho::fields_of);
  bind_declared<Result>(module, "Result", ptycho::fields_of)
      .def_ro("calibration", &Result::calibration)
      .def_ro("misfits", &Result::misfits)
      .def_ro("held_out", &Result::held_out)
      .def_prop_ro("slices", [](const Result& self) { return copies_of(self.slices); })
      .def_prop_ro("probe", [](const Result& self) { return copies_of(self.probe); })
      .def_prop_ro("json", &Result::json)
      .def("hand_over",
           [](const Result& self, const std::string& tool) {
             return hand_over(jobs::Experiment::of(self), tool);
           })
      .def("as_earlier", &jobs::as_earlier)
      .def("__getstate__", &pickle<Result>)
      .def("__setstate__", &unpickle<Result>);

  nb::class_<Scan>(module, "Scan")
      .def(
          "__init__", [](Scan* self, const ssb::SSB& engine) { new (self) Scan{engine.scan()}; },
          ReleaseGil())
      .def(
          "begin",
          [](const Scan& self, const ssb::Fit& fit, const Options& options) {
            return Reconstruction(self.known, jobs::start_from(fit), options);
          },
          ReleaseGil())
      .def(
          "begin",
          [](const Scan& self, const stem::Optics& optics, const Options& options) {
            return Reconstruction(self.known, ptycho::Start{{optics}, true}, options);
          },
          ReleaseGil())
      .def(
          "begin",
          [](const Scan& self, const ssb::Result& earlier, const Options& options) {
            return Reconstruction(self.known, jobs::start_from(jobs::passed_on(earlier.fit)),
                                  options);
          },
          ReleaseGil())
      .def(
          "begin",
          [](const Scan& self, const Result& earlier, const Options& options) {
            return Reconstruction(self.known, earlier, options);
          },
          ReleaseGil());
  nb::class_<Reconstruction>(module, "Reconstruction")
      .def("run", &Reconstruction::run, ReleaseGil())
      .def("result", &Reconstruction::result, ReleaseGil());
}

}  // namespace assay::python
