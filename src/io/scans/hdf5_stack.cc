#include "io/scans/hdf5_stack.h"

#include <algorithm>

#include "core/memory.h"
#include "core/numbers.h"
#include "core/reject.h"

namespace assay::io {
namespace {

constexpr double kMaxChunkCacheBytes = 1 << 30;
constexpr Index kBytesToIndexAFrame = 256;

std::vector<Filter> read_pipeline(const h5::Handle& creation) {
  std::vector<Filter> pipeline;
  for (int i = 0; i < H5Pget_nfilters(*creation); ++i) {
    std::vector<unsigned> parameters(16);
    std::size_t count = parameters.size();
    const int id =
        H5Pget_filter2(*creation, i, nullptr, &count, parameters.data(), 0, nullptr, nullptr);
    parameters.resize(std::min(count, parameters.size()));
    pipeline.push_back({id, parameters});
  }
  return pipeline;
}

// `decode_chunk` needs to know each stage's size, which it does for a shuffle and one compressor.
bool can_decode_all(const std::vector<Filter>& pipeline) {
  const bool shuffled = !pipeline.empty() && pipeline.front().id == H5Z_FILTER_SHUFFLE;
  return pipeline.size() <= (shuffled ? 2 : 1) && std::ranges::all_of(pipeline, can_decode);
}

}  // namespace

Hdf5Stack::Hdf5Stack(const std::filesystem::path& file, const std::string& dataset) {
  const h5::Lock lock;
  const h5::Handle root = h5::open_file(file);
  dataset_ = h5::open_dataset(root, dataset);
  if (!dataset_) reject("{} has no dataset {}.", file.string(), dataset);
  const auto type = h5::element_type_of(dataset_);
  if (!type) reject("The dataset {} holds neither integers nor real floats.", dataset);
  info_.format = "hdf5";
  info_.files = {file};
  info_.dataset = dataset;
  info_.element_type = *type;
  std::vector<Index> dimensions = h5::dimensions_of(dataset_);
  spare_axis_ = has_spare_axis(dimensions);
  if (spare_axis_) dimensions.erase(dimensions.begin() + 2);
  info_.set_dimensions(dimensions);
  info_.buffer_bytes = std::min(h5::kFileBytes, kBytesToIndexAFrame * info_.frame_count);
  memory_type_ = h5::memory_type(*type);
  inspect_chunks(root);
}

void Hdf5Stack::inspect_chunks(const h5::Handle& file) {
  const h5::Handle creation(H5Dget_create_plist(*dataset_));
  if (H5Pget_layout(*creation) != H5D_CHUNKED) return;
  pipeline_ = read_pipeline(creation);
  for (const Filter& filter : pipeline_) {
    if (filter.id == kBitshuffleFilter && !can_decode(filter)) {
      reject("{} uses bitshuffle without LZ4, which is not supported.", info_.files[0].string());
    }
    if (H5Zfilter_avail(filter.id) <= 0) {
      reject("{} needs HDF5 filter {}, so set HDF5_PLUGIN_PATH to a folder that has its plugin.",
             info_.files[0].string(), filter.id);
    }
  }

  const std::vector<Index> dimensions = h5::dimensions_of(dataset_);
  std::vector<hsize_t> chunk(dimensions.size());
  H5Pget_chunk(*creation, static_cast<int>(chunk.size()), chunk.data());
  std::vector<hsize_t> one_frame(dimensions.size() - 2, 1);
  one_frame.insert(one_frame.end(), dimensions.end() - 2, dimensions.end());
  raw_chunks_ = chunk == one_frame && can_decode_all(pipeline_) &&
                H5Tequal(*h5::Handle(H5Dget_type(*dataset_)), *memory_type_) > 0;
  if (raw_chunks_) return;

  // Threads read neighbouring scan rows. With two layers of chunks cached, each is decoded once.
  double layer_bytes =
      static_cast<double>(chunk[0]) * static_cast<double>(size_of(info_.element_type));
  for (std::size_t axis = 1; axis < chunk.size(); ++axis) {
    layer_bytes *= static_cast<double>(round_up(dimensions[axis], static_cast<Index>(chunk[axis])));
  }
  const h5::Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  const double cache_bytes = std::clamp(2 * layer_bytes, 6.4e7, kMaxChunkCacheBytes);
  info_.buffer_bytes += static_cast<Index>(
      std::min(cache_bytes, static_cast<double>(info_.frame_count * info_.frame_bytes())));
  H5Pset_chunk_cache(*access, 100003, static_cast<std::size_t>(cache_bytes), 0.0);
  dataset_ = h5::Handle();  // a dataset that is already open keeps its old cache
  dataset_ = h5::Handle(H5Dopen2(*file, info_.dataset.c_str(), *access));
}

void Hdf5Stack::read(Index first, Index count, std::byte* out) const {
  const Index row_length = info_.scan_shape ? info_.scan_shape->columns : info_.frame_count;
  for (const Index end = first + count; first < end;) {
    const Index run = raw_chunks_ ? 1 : std::min(end - first, row_length - first % row_length);
    if (raw_chunks_) {
      read_raw_chunk(first, out);
    } else {
      read_through_library(first, run, out);
    }
    first += run;
    out += run * info_.frame_bytes();
  }
}

std::vector<hsize_t> Hdf5Stack::offset_of(Index frame) const {
  const auto index = static_cast<hsize_t>(frame);
  if (!info_.scan_shape) return {index, 0, 0};
  std::vector<hsize_t> offset{index / info_.scan_shape->columns, index % info_.scan_shape->columns};
  offset.resize(spare_axis_ ? 5 : 4);
  return offset;
}

void Hdf5Stack::read_raw_chunk(Index frame, std::byte* out) const {
  const std::vector<hsize_t> offset = offset_of(frame);
  const auto frame_bytes = static_cast<std::size_t>(info_.frame_bytes());
  Buffer<std::uint8_t> chunk;
  hsize_t stored_bytes = 0;
  std::uint32_t skipped = 0;
  {
    const h5::Lock lock;
    if (H5Dget_chunk_storage_size(*dataset_, offset.data(), &stored_bytes) < 0 ||
        stored_bytes == 0) {
      return read_through_library(frame, 1, out);  // never written, so it holds the fill value
    }
    if (stored_bytes > 2 * frame_bytes + 4096) report_damage(frame);
    chunk = Buffer<std::uint8_t>(static_cast<Index>(stored_bytes));
    if (H5Dread_chunk(*dataset_, H5P_DEFAULT, offset.data(), &skipped, chunk.data()) < 0) {
      report_damage(frame);
    }
  }
  if (!decode_chunk(pipeline_, skipped, {chunk.data(), stored_bytes},
                    {reinterpret_cast<std::uint8_t*>(out), frame_bytes})) {
    report_damage(frame);
  }
}

void Hdf5Stack::read_through_library(Index first, Index count, std::byte* out) const {
  const std::vector<hsize_t> offset = offset_of(first);
  std::vector<hsize_t> extent(offset.size() - 2, 1);
  extent[info_.scan_shape ? 1 : 0] = count;
  for (const Index size : {info_.detector_shape.rows, info_.detector_shape.columns})
    extent.push_back(size);
  const h5::Lock lock;
  const h5::Handle source(H5Dget_space(*dataset_));
  const h5::Handle target(
      H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
  H5Sselect_hyperslab(*source, H5S_SELECT_SET, offset.data(), nullptr, extent.data(), nullptr);
  if (H5Dread(*dataset_, *memory_type_, *target, *source, H5P_DEFAULT, out) < 0) {
    report_damage(first);
  }
}

void Hdf5Stack::report_damage(Index frame) const {
  reject("The file {} is damaged at frame {}.", info_.files[0].string(), frame);
}

}  // namespace assay::io
