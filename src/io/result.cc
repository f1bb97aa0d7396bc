#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <optional>
#include <utility>

#include "assay/io/save.h"
#include "io/hdf5/writer.h"
#include "io/outputs/outputs.h"
#include "io/pictures/pictures.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

// Objects become groups and everything else attributes, so that any HDF5 viewer shows them.
void add_json(h5::Writer& writer, const std::string& group, const nlohmann::json& object) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) {
      writer.add_group(group + key);
      add_json(writer, group + key + "/", value);
    } else if (value.is_boolean()) {
      writer.set(group, key, Index{value.get<bool>()});
    } else if (value.is_number_integer()) {
      writer.set(group, key, value.get<Index>());
    } else if (value.is_number()) {
      writer.set(group, key, value.get<double>());
    } else if (value.is_string()) {
      writer.set(group, key, value.get<std::string>());
    } else if (value.is_array() && !value.empty() && value.front().is_number()) {
      writer.set(group, key, value.get<std::vector<double>>());
    } else if (value.is_array()) {
      writer.set(group, key, value.get<std::vector<std::string>>());
    }
  }
}

void add_image(h5::Writer& writer, const std::string& path, const Image<float>& image) {
  writer.add_dataset(path, ElementType::float32, {image.shape.rows, image.shape.columns},
                     image.values.data());
}

PixelSize pixel_of(const PhaseRecord& record) {
  return {record.pixel_height_A > 0 ? record.pixel_height_A : record.pixel_size_A,
          record.pixel_size_A};
}

// It has at least the image's own pixels.
Image<std::uint8_t> draw_for_print(const PhaseRecord& record) {
  constexpr Index kFewestPixels = 1200;
  const auto [rows, columns] = record.phase.shape;
  return draw_figure(record.phase, pixel_of(record), record.quantity,
                     std::max({kFewestPixels, rows, columns}));
}

// Each of the `arrays` is freed once it is written.
void write_hdf5(const PhaseRecord& record, Arrays arrays, OutputKind kind, AtomicFile& file) {
  h5::Writer writer;
  mark_hdf5(writer, kind);
  writer.set(
      "/", "format_version",
      Index{kind == OutputKind::result ? kResultFormatVersion : kReconstructionFormatVersion});
  for (auto& [name, array] : arrays) {
    writer.add_dataset("/" + name, array.type, array.shape, array.bytes.data());
    array = {};
  }
  add_image(writer, "/phase", record.phase);
  writer.set("/phase", "units", std::string("rad"));
  writer.set("/phase", "pixel_size_A", record.pixel_size_A);
  writer.set("/phase", "pixel_height_A", pixel_of(record).height_A);
  add_image(writer, "/mean_pattern", record.mean_pattern);
  for (const auto& [name, image] : record.images) add_image(writer, "/" + name, image);
  for (const auto& [name, table] : record.tables) {
    writer.add_group("/" + name);
    for (const auto& [column, values] : table) {
      writer.add_dataset(fmt::format("/{}/{}", name, column), ElementType::float64,
                         {std::ssize(values)}, values.data());
    }
  }
  add_json(writer, "/", nlohmann::json::parse(record.json));
  writer.write_to(file);
}

ResultPaths plan_files(const fs::path& path, const Outputs& outputs) {
  outputs.check_hdf5(path);
  ResultPaths paths{path, name_beside(path, ".tif"), name_beside(path, ".png")};
  for (const fs::path& other : {paths.tiff, paths.png, paths.html()})
    outputs.check_beside(other, path);
  return paths;
}

// Nothing is replaced until all, with any `stack`, are on the disk.
void save_files(const ResultPaths& paths, const PhaseRecord& record, Arrays arrays, OutputKind kind,
                std::string_view html, AtomicFile* stack) {
  AtomicFile hdf5(paths.hdf5);
  AtomicFile tiff(paths.tiff);
  AtomicFile png(paths.png);
  write_hdf5(record, std::move(arrays), kind, hdf5);
  write_tiff({record.phase.values, record.phase.shape, pixel_of(record)}, mark_of(kind), tiff);
  png.write(marked_png(encode_png(draw_for_print(record)), kind));
  const std::string marked = marked_page(html, kind);
  std::optional<AtomicFile> page;
  if (!html.empty()) page.emplace(paths.html()).write(std::as_bytes(std::span(marked)));
  for (AtomicFile* file : {&hdf5, &tiff, &png}) file->flush();
  if (stack != nullptr) stack->flush();
  if (page) page->commit();
  if (stack != nullptr) stack->commit();
  tiff.commit();
  png.commit();
  hdf5.commit();
}

}  // namespace

ResultPaths plan_result(const fs::path& path, std::span<const fs::path> inputs, bool force) {
  return plan_files(path, {OutputKind::result, inputs, force});
}

ResultPaths save_result(const fs::path& path, const PhaseRecord& record,
                        std::span<const fs::path> inputs, std::string_view html, bool force) {
  ResultPaths paths = plan_result(path, inputs, force);
  save_files(paths, record, {}, OutputKind::result, html, nullptr);
  return paths;
}

ResultPaths plan_reconstruction(const fs::path& path, std::span<const fs::path> inputs,
                                bool force) {
  const Outputs outputs{OutputKind::reconstruction, inputs, force};
  ResultPaths paths = plan_files(path, outputs);
  paths.slices = name_beside(path, "_slices.tif");
  outputs.check(paths.slices);
  return paths;
}

ResultPaths save_reconstruction(const fs::path& path, PhaseRecord record, double slice_thickness_nm,
                                std::span<const fs::path> inputs, std::string_view html,
                                bool force) {
  constexpr OutputKind kKind = OutputKind::reconstruction;
  ResultPaths paths = plan_reconstruction(path, inputs, force);
  const std::vector<std::byte>& slices = record.arrays.at("slices").bytes;
  AtomicFile stack(paths.slices);
  write_tiff({{reinterpret_cast<const float*>(slices.data()), slices.size() / sizeof(float)},
              record.phase.shape,
              pixel_of(record),
              slice_thickness_nm},
             mark_of(kKind), stack);
  save_files(paths, record, std::exchange(record.arrays, {}), kKind, html, &stack);
  return paths;
}

}  // namespace assay::io
