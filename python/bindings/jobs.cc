#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>

#include "assay/jobs/ssb.h"
#include "fields.h"
#include "jobs/ssb/fields.h"

namespace assay::python {

NB_MODULE(_jobs, module) {
  using Path = std::filesystem::path;
  using Paths = std::vector<Path>;
  nb::module_::import_("assay._ssb");

  module.def("load_result", &jobs::load_result, ReleaseGil());
  module.def("report_html", &jobs::report_html, ReleaseGil());
  module.def(
      "save_result",
      [](const Path& path, const ssb::Result& result, const Paths& inputs, bool force) {
        const io::ResultPaths paths = jobs::save_result(path, result, inputs, force);
        return std::vector{paths.hdf5, paths.tiff, paths.png};
      },
      ReleaseGil());

  bind_declared<jobs::SsbJob>(module, "SsbJob", jobs::fields_of);
  nb::class_<jobs::Series>(module, "Series")
      .def(nb::init<jobs::SsbJob, const Paths&, const Path&>())
      .def_prop_ro("outputs", &jobs::Series::outputs)
      .def_prop_ro("awaits_optics", &jobs::Series::awaits_optics)
      .def_prop_ro("found_optics", &jobs::Series::found_optics)
      .def("note_finished", &jobs::Series::note_finished);
  module.def(
      "run_in_series",
      [](jobs::SsbJob job, const std::shared_ptr<const Frames>& frames, const Path& output) {
        job.in_series = true;
        job.settings.execution.progress = answer_signals();
        const jobs::SsbOutcome outcome = jobs::run(job, frames, output);
        return std::pair(outcome.result.json(), outcome.skipped);
      },
      ReleaseGil());
}

}  // namespace assay::python
