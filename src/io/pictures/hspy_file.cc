#include <fmt/format.h>

#include "io/hdf5/writer.h"
#include "io/outputs/marks.h"
#include "io/pictures/pictures.h"

namespace assay::io {

void write_hspy(const Pages& pages, const SignalNotes& notes, AtomicFile& file) {
  using namespace std::string_literals;
  const std::string signal = "/Experiments/phase/";
  h5::Writer writer;
  mark_hdf5(writer, OutputKind::handover);
  writer.set("/", "file_format", "HyperSpy"s);
  writer.set("/", "file_format_version", "3.3"s);

  std::vector<Index> sizes;
  const auto add_axis = [&](const std::string& name, Index size, double step_nm) {
    const std::string axis = fmt::format("{}axis-{}", signal, sizes.size());
    sizes.push_back(size);
    writer.add_group(axis);
    writer.set(axis, "_type", "UniformDataAxis"s);
    writer.set(axis, "name", name);
    writer.set(axis, "size", size);
    writer.set(axis, "scale", step_nm);
    writer.set(axis, "offset", 0.0);
    writer.set(axis, "units", "nm"s);
    writer.set_flag(axis, "navigate", name == "z");
  };
  if (pages.count() > 1) add_axis("z", pages.count(), pages.spacing_nm);
  add_axis("y", pages.shape.rows, pages.pixel.height_A / 10);
  add_axis("x", pages.shape.columns, pages.pixel.width_A / 10);
  writer.add_dataset(signal + "data", ElementType::float32, sizes, pages.values.data());

  const std::string microscope = "metadata/Acquisition_instrument/TEM";
  for (const std::string& group :
       {"original_metadata"s, "metadata/General"s, "metadata/Signal"s, microscope})
    writer.add_group(signal + group);
  writer.set(signal + "metadata/General", "title", "phase"s);
  writer.set(signal + "metadata/Signal", "signal_type", ""s);
  writer.set(signal + "metadata/Signal", "quantity", notes.quantity);
  writer.set(signal + microscope, "beam_energy", notes.voltage_kV);
  writer.set(signal + microscope, "convergence_angle", notes.semiangle_mrad);
  writer.write_to(file);
}

}  // namespace assay::io
