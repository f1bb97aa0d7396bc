#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "archive.h"
#include "assay/io/archive.h"
#include "assay/io/load.h"
#include "assay/io/table.h"
#include "fields.h"
#include "io/fields.h"

namespace assay::python {
namespace {

auto load_table(const std::filesystem::path& path,
                const std::optional<std::vector<std::string>>& columns,
                std::optional<char> separator, std::optional<char> decimal,
                std::optional<bool> header, const std::string& empty_rows) {
  std::vector<std::string> names;
  Image<double> values = released([&] {
    const io::Table table =
        io::load_table(path, {separator, decimal, header, io::parse_empty_rows(empty_rows)});
    std::vector<Index> chosen = columns ? std::vector<Index>() : table.data_columns();
    for (const std::string& name : columns.value_or(std::vector<std::string>()))
      chosen.push_back(table.require(name));
    for (const Index column : chosen) names.push_back(table.columns[column].name);
    return table.select(chosen);
  });
  return std::pair(names, to_numpy(std::move(values)));
}

}  // namespace

NB_MODULE(_io, module) {
  nb::module_::import_("assay._core");
  bind_declared<io::LoadOptions>(module, "LoadOptions", io::fields_of);
  module.def(
      "load",
      [](const std::filesystem::path& path, const std::string& dataset,
         std::optional<Pair> scan_shape, io::LoadOptions options, Index memory_bytes) {
        options.memory_bytes = memory_bytes;
        return io::load(path, dataset, to_shape(scan_shape), options);
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), ReleaseGil());
  module.def(
      "sum_scans",
      [](const std::vector<std::shared_ptr<const Frames>>& scans, std::optional<Pair> scan_shape) {
        return io::sum_scans(scans, to_shape(scan_shape));
      },
      nb::arg(), nb::arg().none(), ReleaseGil());
  module.def("python_format", &io::python_format);
  module.def("load_table", load_table);
  module.def(
      "save_archive",
      [](const std::filesystem::path& path, const Packed& packed, bool force) {
        io::save_archive(path, from_python(packed), force);
      },
      ReleaseGil());
  module.def("load_archive", [](const std::filesystem::path& path) {
    return to_python(released([&] { return io::load_archive(path); }));
  });
}

}  // namespace assay::python
