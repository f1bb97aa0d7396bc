#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "assay/io/load.h"
#include "assay/jobs/ssb.h"
#include "shared.h"

namespace assay::python {

NB_MODULE(_jobs, module) {
  using Path = std::filesystem::path;
  using Paths = std::vector<Path>;
  nb::module_::import_("assay._ssb");

  module.def("load_result", &jobs::load_result, ReleaseGil());
  module.def("report_html", &jobs::report_html, ReleaseGil());
  module.def(
      "save_result",
      [](const Path& path, const ssb::Result& result, const Paths& inputs) {
        const io::ResultPaths paths = jobs::save_result(path, result, inputs);
        return std::vector{paths.hdf5, paths.tiff, paths.png};
      },
      ReleaseGil());
  module.def("name_results", [](const Paths& inputs, const Path& folder) {
    return jobs::name_results(inputs, folder);
  });
  module.def(
      "run_in_series",
      [](const std::shared_ptr<const Frames>& frames, const Path& output,
         const ssb::Settings& settings, const ssb::SearchOptions& search, std::optional<int> factor,
         const ssb::ImageOptions& image, const std::optional<ssb::Result>& optics,
         const std::string& refit) {
        jobs::SsbJob job{settings, search, factor, image, {}, ssb::parse_refit(refit), {}, true};
        if (optics) job.optics = std::make_shared<ssb::Result>(*optics);
        const jobs::SsbOutcome outcome = jobs::run(job, frames, output);
        return std::pair(outcome.result.json(), outcome.skipped);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
      nb::arg(), ReleaseGil());
}

}  // namespace assay::python
