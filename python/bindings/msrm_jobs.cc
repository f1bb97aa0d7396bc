#include <nanobind/stl/filesystem.h>

#include "assay/jobs/msrm.h"
#include "msrm.h"

// Each job gives its JSON.
namespace assay::python {

NB_MODULE(_msrm_jobs, module) {
  using Path = std::filesystem::path;
  nb::module_::import_("assay._core");

  module.def(
      "fit",
      [](const Path& manifest, const Path& output, const Where& where, Index memory_bytes,
         bool force) {
        jobs::MsrmFitJob job{manifest, output, on(where), force};
        job.execution.memory_bytes = memory_bytes;
        return jobs::run(job).json;
      },
      ReleaseGil());
  module.def(
      "predict",
      [](const Path& model, const Path& manifest, const Path& folder, const Targets& targets,
         std::string_view source, std::optional<double> step_s, int threads, Index memory_bytes,
         bool force) {
        jobs::MsrmPredictJob job{model,  manifest,    folder, to_donors(targets, source),
                                 step_s, on(threads), force};
        job.execution.memory_bytes = memory_bytes;
        return jobs::run(job).json;
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
      nb::arg(), ReleaseGil());
}

}  // namespace assay::python
