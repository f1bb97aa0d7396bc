#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include <optional>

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

void write_hdf5(const PhaseRecord& record, AtomicFile& file) {
  h5::Writer writer;
  mark_hdf5(writer, OutputKind::result);
  writer.set("/", "format_version", Index{kResultFormatVersion});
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

}  // namespace

ResultPaths plan_result(const fs::path& path, std::span<const fs::path> inputs, bool force) {
  const Outputs outputs{OutputKind::result, inputs, force};
  outputs.check_hdf5(path);
  ResultPaths paths{path, name_beside(path, ".tif"), name_beside(path, ".png")};
  for (const fs::path& other : {paths.tiff, paths.png, paths.html()})
    outputs.check_beside(other, path);
  return paths;
}

ResultPaths save_result(const fs::path& path, const PhaseRecord& record,
                        std::span<const fs::path> inputs, std::string_view html, bool force) {
  constexpr OutputKind kKind = OutputKind::result;
  ResultPaths paths = plan_result(path, inputs, force);
  AtomicFile hdf5(paths.hdf5);
  AtomicFile tiff(paths.tiff);
  AtomicFile png(paths.png);
  write_hdf5(record, hdf5);
  write_tiff(record.phase, pixel_of(record), mark_of(kKind), tiff);
  png.write(marked_png(encode_png(draw(record.phase, pixel_of(record))), kKind));
  const std::string marked = marked_page(html, kKind);
  std::optional<AtomicFile> page;
  if (!html.empty()) page.emplace(paths.html()).write(std::as_bytes(std::span(marked)));
  for (AtomicFile* file : {&hdf5, &tiff, &png}) file->flush();
  if (page) page->commit();
  tiff.commit();
  png.commit();
  hdf5.commit();
  return paths;
}

}  // namespace assay::io
