// Virtual datasets. HDF5 gives the fill value for whatever it cannot find of one, without a word.

#include <algorithm>
#include <functional>

#include "core/reject.h"
#include "io/scans/hdf5_coverage.h"
#include "io/scans/hdf5_joined.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepest = 8;

// The bounds of a selection. One that is unlimited counts as everything.
struct Box {
  Box(const h5::Handle& space, const std::vector<Index>& shape) : first(shape.size()), end(shape) {
    std::vector<hsize_t> low(H5S_MAX_RANK);
    std::vector<hsize_t> high(H5S_MAX_RANK);
    const hssize_t points = H5Sget_select_npoints(*space);
    solid = H5Sget_select_type(*space) == H5S_SEL_ALL;
    if (solid || points <= 0 || H5Sget_simple_extent_ndims(*space) != std::ssize(shape) ||
        H5Sget_select_bounds(*space, low.data(), high.data()) < 0 ||
        std::ranges::max(high) >= hsize_t{1} << 48) {
      return;
    }
    double volume = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      first[axis] = static_cast<Index>(low[axis]);
      end[axis] = static_cast<Index>(high[axis]) + 1;
      volume *= static_cast<double>(end[axis] - first[axis]);
    }
    solid = volume == static_cast<double>(points);
  }

  // Whether it is all of `shape` but for a stretch of the first axis.
  [[nodiscard]] bool is_slab_of(const std::vector<Index>& shape) const {
    return solid && std::ranges::count(std::span(first).subspan(1), 0) + 1 == std::ssize(first) &&
           std::ranges::equal(std::span(end).subspan(1), std::span(shape).subspan(1));
  }

  std::vector<Index> first;
  std::vector<Index> end;
  bool solid;
};

struct Mapping {
  StackName source;  // with no file if its name is a pattern
  Box target;
  std::optional<Box> taken = {};
  bool is_plain_slab = false;  // whole frames of a dataset that is not virtual, as they are
};

std::string mapped_name(const h5::Handle& creation, std::size_t i,
                        decltype(&H5Pget_virtual_filename) get) {
  std::string name(std::max<ssize_t>(get(*creation, i, nullptr, 0), 0), '\0');
  get(*creation, i, name.data(), name.size() + 1);
  return name;
}

h5::Handle open_source(const StackName& source, const fs::path& holder) {
  const auto require_present = [&](const fs::path& file) {
    if (std::error_code absent; !fs::is_regular_file(file, absent))
      reject("{} links to {}, which is missing.", holder.string(), file.string());
  };
  require_present(source.file);
  if (!h5::is_hdf5(source.file))
    reject("{} links to {}, which is empty or is no HDF5 file.", holder.string(),
           source.file.string());
  const h5::Handle file = h5::open_file(source.file);
  if (const auto link = h5::external_link(file, source.dataset, source.file)) {
    require_present(link->file);
    h5::open_file(link->file);
  }
  return h5::require_dataset(file, source.dataset, source.file);
}

bool is_virtual(const h5::Handle& dataset) {
  return H5Pget_layout(*h5::Handle(H5Dget_create_plist(*dataset))) == H5D_VIRTUAL;
}

std::vector<Mapping> read_mappings(const h5::Handle& dataset, const StackName& name) {
  const h5::Handle creation(H5Dget_create_plist(*dataset));
  const std::vector<Index> shape = h5::dimensions_of(dataset);
  std::size_t count = 0;
  H5Pget_virtual_count(*creation, &count);
  std::vector<Mapping> mappings;
  for (std::size_t i = 0; i < count; ++i) {
    Mapping& own = mappings.emplace_back(
        Mapping{{}, {h5::Handle(H5Pget_virtual_vspace(*creation, i)), shape}});
    const std::string file = mapped_name(creation, i, H5Pget_virtual_filename);
    const std::string path = mapped_name(creation, i, H5Pget_virtual_dsetname);
    if ((file + path).find('%') != std::string::npos) continue;
    own.source = {file == "." ? name.file : h5::locate(file, name.file), path, name.channel};
    const h5::Handle source = open_source(own.source, name.file);
    const std::vector<Index> sizes = h5::dimensions_of(source);
    own.taken.emplace(h5::Handle(H5Pget_virtual_srcspace(*creation, i)), sizes);
    own.is_plain_slab = sizes.size() == shape.size() && !is_virtual(source) &&
                        own.target.is_slab_of(shape) && own.taken->is_slab_of(sizes) &&
                        own.taken->is_slab_of(shape) &&
                        h5::element_type_of(source) == h5::element_type_of(dataset);
  }
  std::ranges::sort(mappings, {}, [](const Mapping& own) { return own.target.first; });
  return mappings;
}

// Reads the sources themselves, so that their chunks are decoded in parallel.
class Slabs final : public JoinedStacks {
 public:
  Slabs(const FramesInfo& whole, const std::vector<Mapping>& mappings) {
    info_ = whole;
    const Shape scan = whole.scan_shape.value_or(Shape{whole.frame_count, 1});
    for (const auto& [source, target, taken, plain] : mappings) {
      append(source, target.first[0] * scan.columns,
             (target.end[0] - target.first[0]) * scan.columns, taken->first[0] * scan.columns);
    }
    std::vector sizes{scan.rows, scan.columns, whole.detector_shape.rows,
                      whole.detector_shape.columns};
    if (!whole.scan_shape) sizes.erase(sizes.begin() + 1);
    finish(sizes);
  }
};

void require_whole(const Mapping& mapping, std::vector<fs::path>& files, int depth) {
  const StackName& name = mapping.source;
  if (name.file.empty()) return;
  if (depth > kDeepest)
    reject("{} nests virtual datasets over {} deep.", name.file.string(), kDeepest);
  if (std::ranges::count(files, name.file) == 0) files.push_back(name.file);
  const h5::Handle dataset = h5::open_dataset(h5::open_file(name.file), name.dataset);
  require_filters(dataset, name.file);
  if (is_virtual(dataset)) {
    for (const Mapping& inner : read_mappings(dataset, name))
      require_whole(inner, files, depth + 1);
  } else if (!h5::is_fully_written(dataset) ||
             !std::ranges::equal(mapping.taken->end, h5::dimensions_of(dataset),
                                 std::less_equal())) {
    reject("A virtual dataset draws on {} in {}, which was not written to its end.", name.dataset,
           name.file.string());
  }
}

// Leaves the piecing together to HDF5.
class Mosaic final : public Hdf5Stack {
 public:
  Mosaic(const StackName& name, const std::vector<Mapping>& mappings) : Hdf5Stack(name) {
    Coverage coverage(info_);
    for (const Mapping& own : mappings) {
      require_whole(own, info_.files, 0);
      coverage.add(without_fixed_axis(own.target.first), without_fixed_axis(own.target.end));
    }
    coverage.report(info_);
  }
};

}  // namespace

std::shared_ptr<Frames> open_stack(const StackName& name) {
  const h5::Lock lock;
  // It must not be left open, or the stack could not give it a larger cache.
  const auto open = [&] {
    return h5::require_dataset(h5::open_file(name.file), name.dataset, name.file);
  };
  if (!is_virtual(open())) return std::make_shared<SurveyedStack>(name);
  const FramesInfo whole = Hdf5Stack(name).info();
  const std::vector<Mapping> mappings = read_mappings(open(), name);
  const auto overlap = [](const Mapping& a, const Mapping& b) {
    return a.target.end[0] > b.target.first[0];
  };
  if (std::ranges::all_of(mappings, &Mapping::is_plain_slab) &&
      std::ranges::adjacent_find(mappings, overlap) == mappings.end()) {
    return std::make_shared<Slabs>(whole, mappings);
  }
  return std::make_shared<Mosaic>(name, mappings);
}

}  // namespace assay::io
