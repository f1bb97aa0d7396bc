#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>

#include "assay/jobs/export.h"
#include "fields.h"
#include "jobs/ptycho/fields.h"

namespace assay::python {

namespace {

using Path = std::filesystem::path;
using Paths = std::vector<Path>;

template <typename Result>
Paths export_result(const Result& result, const std::string& to, const Path& path, bool slices,
                    bool force, const Paths& inputs) {
  return jobs::export_result(result, {to, path, slices, force, inputs});
}

}  // namespace

NB_MODULE(_jobs, module) {
  nb::module_::import_("assay._ptycho");

  module.def("load_result", &jobs::load_result, ReleaseGil());
  module.def("load_reconstruction", &jobs::load_reconstruction, ReleaseGil());
  module.def(
      "load_optics",
      [](const Path& path) {
        jobs::SsbJob job;
        job.take_optics_from(path);
        return *job.optics;
      },
      ReleaseGil());
  module.def("report_html", nb::overload_cast<const ssb::Result&>(&jobs::report_html),
             ReleaseGil());
  module.def("report_html", nb::overload_cast<const ptycho::Result&>(&jobs::report_html),
             ReleaseGil());
  module.def(
      "save_result",
      [](const Path& path, const ptycho::Result& result, const Paths& inputs, bool force) {
        const io::ResultPaths paths = jobs::save_result(path, result, inputs, force);
        return std::vector{paths.hdf5, paths.tiff, paths.png, paths.slices};
      },
      ReleaseGil());
  module.def(
      "save_result",
      [](const Path& path, const ssb::Result& result, const Paths& inputs, bool force) {
        const io::ResultPaths paths = jobs::save_result(path, result, inputs, force);
        return std::vector{paths.hdf5, paths.tiff, paths.png};
      },
      ReleaseGil());

  module.def("export_result", export_result<ssb::Result>, ReleaseGil());
  module.def("export_result", export_result<ptycho::Result>, ReleaseGil());

  bind_declared<jobs::SsbJob>(module, "SsbJob", jobs::fields_of);
  bind_declared<jobs::PtychoJob>(module, "PtychoJob", jobs::fields_of);
  nb::class_<jobs::Series>(module, "Series")
      .def(nb::init<jobs::SsbJob, const Paths&, const Path&>())
      .def("__init__",
           [](jobs::Series* self, const jobs::PtychoJob& job, const Paths& inputs,
              const Path& folder) {
             ptycho::validate(job.options, job.start.settings.execution);
             new (self) jobs::Series(job.start, inputs, folder);
           })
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
        return std::tuple(outcome.result.json(), outcome.skipped, outcome.result.fit.trusted_order);
      },
      ReleaseGil());
  module.def(
      "run_in_series",
      [](jobs::PtychoJob job, const std::shared_ptr<const Frames>& frames, const Path& output) {
        job.start.in_series = true;
        job.start.settings.execution.progress = answer_signals();
        const jobs::PtychoOutcome outcome = jobs::run(job, frames, output);
        if (outcome.interruption) std::rethrow_exception(outcome.interruption);
        return std::tuple(outcome.result.json(), outcome.skipped,
                          jobs::as_earlier(outcome.result).fit.trusted_order);
      },
      ReleaseGil());
}

}  // namespace assay::python
