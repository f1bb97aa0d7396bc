// Frames with no header, whose shape and type are given.

#include "core/byte_order.h"
#include "core/reject.h"
#include "io/input_file.h"
#include "io/scans/formats.h"

namespace assay::io {
namespace {

// From "uint16", which is little-endian, or from NumPy's "u2" or ">u2".
std::string type_code(const std::string& name) {
  if (const auto type = find_element_type(name))
    return fmt::format("<{}{}", kind_of(*type), size_of(*type));
  return name.find_first_of("<>|") == 0 ? name : "<" + name;
}

}  // namespace

std::shared_ptr<Frames> open_raw(const std::filesystem::path& path, const LoadOptions& options) {
  if (!options.detector_shape || options.element_type.empty())
    reject(
        "Plain frames need both --detector-shape and --element-type (detector_shape and "
        "element_type in Python).");
  NpyHeader header{type_code(options.element_type),
                   false,
                   {1, options.detector_shape->rows, options.detector_shape->columns}};
  FramesInfo one;
  one.element_type = StoredType::parse(header.type).type;
  one.set_dimensions(header.shape);
  const Index size = InputFile(path).size();
  if (size % one.frame_bytes() != 0) {
    reject("{} has {} bytes, which is not a whole number of frames of {} x {} {}.", path.string(),
           size, one.detector_shape.rows, one.detector_shape.columns, name_of(one.element_type));
  }
  header.shape[0] = size / one.frame_bytes();
  return open_array(path, header, "raw");
}

}  // namespace assay::io
