#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "assay/io/load.h"
#include "assay/io/save.h"
#include "shared.h"

namespace assay::python {

NB_MODULE(_io, module) {
  nb::module_::import_("assay._core");
  module.def("load", &io::load, ReleaseGil());
  module.def(
      "save_result",
      [](const std::filesystem::path& path, const PhaseRecord& record,
         const std::vector<std::filesystem::path>& inputs) {
        const io::ResultPaths paths = io::save_result(path, record, inputs);
        return std::vector{paths.hdf5, paths.tiff, paths.png};
      },
      ReleaseGil());
}

}  // namespace assay::python
