#include "io/scans/hdf5_stack.h"

#include <algorithm>
#include <array>

#include "core/memory.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "io/scans/hdf5_coverage.h"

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

bool read_chunk(const h5::Handle& dataset, const std::vector<hsize_t>& offset,
                std::uint32_t& skipped_filters, std::span<std::uint8_t> chunk) {
#if H5_VERSION_GE(2, 0, 0)
  std::size_t bytes = chunk.size();
  return H5Dread_chunk2(*dataset, H5P_DEFAULT, offset.data(), &skipped_filters, chunk.data(),
                        &bytes) >= 0;
#else
  return H5Dread_chunk(*dataset, H5P_DEFAULT, offset.data(), &skipped_filters, chunk.data()) >= 0;
#endif
}

// With no filter, HDF5 gives a size even for an unwritten chunk, once a read has cached its fill.
bool is_stored(const h5::Handle& dataset, const std::vector<hsize_t>& offset, bool may_be_cached) {
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(*dataset, offset.data(), &bytes) < 0 || bytes == 0) return false;
  if (!may_be_cached) return true;
  Buffer<std::uint8_t> chunk(static_cast<Index>(bytes));
  std::uint32_t skipped = 0;
  return read_chunk(dataset, offset, skipped, {chunk.data(), bytes});
}

}  // namespace

void require_filters(const h5::Handle& dataset, const std::filesystem::path& file) {
  for (const Filter& filter : read_pipeline(h5::Handle(H5Dget_create_plist(*dataset)))) {
    if (filter.id == kBitshuffleFilter && !can_decode(filter))
      reject("{} uses bitshuffle with a compressor other than LZ4 or zstd.", file.string());
    if (H5Zfilter_avail(filter.id) <= 0) {
      reject("{} needs HDF5 filter {}, so set HDF5_PLUGIN_PATH to a folder that has its plugin.",
             file.string(), filter.id);
    }
  }
}

Hdf5Stack::Hdf5Stack(const StackName& name) {
  const h5::Lock lock;
  const h5::Handle root = h5::open_file(name.file);
  dataset_ = h5::require_dataset(root, name.dataset, name.file);
  const auto type = h5::element_type_of(dataset_);
  if (!type) reject("The dataset {} holds neither integers nor real floats.", name.dataset);
  info_.format = "hdf5";
  info_.files = {name.file};
  info_.dataset = name.dataset;
  info_.element_type = *type;
  const std::vector<Index> dimensions = h5::dimensions_of(dataset_);
  if (has_spare_axis(dimensions)) fixed_axis_ = 2;
  if (name.channel && dimensions.size() == 4) {
    fixed_axis_ = 1;
    fixed_place_ = *name.channel;
    if (fixed_place_ >= dimensions[1])
      reject("{} names more channels than it holds.", name.file.string());
  }
  info_.set_dimensions(without_fixed_axis(dimensions));
  info_.buffer_bytes = std::min(h5::kFileBytes, kBytesToIndexAFrame * info_.frame_count);
  memory_type_ = h5::memory_type(*type);
  require_filters(dataset_, name.file);
  inspect_chunks(root);
}

std::vector<hsize_t> Hdf5Stack::with_fixed_axis(std::vector<hsize_t> sizes, hsize_t value) const {
  if (fixed_axis_ >= 0) sizes.insert(sizes.begin() + fixed_axis_, value);
  return sizes;
}

std::vector<Index> Hdf5Stack::without_fixed_axis(std::vector<Index> sizes) const {
  if (fixed_axis_ >= 0) sizes.erase(sizes.begin() + fixed_axis_);
  return sizes;
}

void Hdf5Stack::inspect_chunks(const h5::Handle& file) {
  chunk_ = h5::chunk_of(dataset_);
  if (chunk_.empty()) return;
  pipeline_ = read_pipeline(h5::Handle(H5Dget_create_plist(*dataset_)));
  const std::vector<Index> dimensions = h5::dimensions_of(dataset_);
  std::vector<Index> one_frame(dimensions.size() - 2, 1);
  one_frame.insert(one_frame.end(), dimensions.end() - 2, dimensions.end());
  raw_chunks_ = chunk_ == one_frame && can_decode_all(pipeline_) &&
                H5Tequal(*h5::Handle(H5Dget_type(*dataset_)), *memory_type_) > 0;
  if (raw_chunks_) return;

  // Threads read neighbouring scan rows. With two layers of chunks cached, each is decoded once.
  double layer_bytes =
      static_cast<double>(chunk_[0]) * static_cast<double>(size_of(info_.element_type));
  for (std::size_t axis = 1; axis < chunk_.size(); ++axis) {
    layer_bytes *= static_cast<double>(round_up(dimensions[axis], chunk_[axis]));
  }
  const h5::Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  const double cache_bytes = std::clamp(2 * layer_bytes, 6.4e7, kMaxChunkCacheBytes);
  info_.buffer_bytes += static_cast<Index>(
      std::min(cache_bytes, static_cast<double>(info_.frame_count * info_.frame_bytes())));
  H5Pset_chunk_cache(*access, 100003, static_cast<std::size_t>(cache_bytes), 0.0);
  dataset_ = h5::Handle();  // a dataset that is already open keeps its old cache
  dataset_ = h5::Handle(H5Dopen2(*file, info_.dataset.c_str(), *access));
}

void Hdf5Stack::find_lost_frames() {
  const h5::Lock lock;
  if (h5::is_fully_written(dataset_)) return;
  Index left = chunk_.empty() ? 0 : h5::count_chunks(dataset_);
  if (left == 0) return info_.lost_frames.add(0, info_.frame_count);
  const bool may_be_cached =
      pipeline_.empty() &&
      H5Fget_obj_count(*h5::Handle(H5Iget_file_id(*dataset_)), H5F_OBJ_DATASET) > 1;
  Coverage coverage(info_);
  const std::vector<Index> shape = without_fixed_axis(h5::dimensions_of(dataset_));
  const std::vector<Index> chunk = without_fixed_axis(chunk_);
  const Index fixed = fixed_axis_ < 0 ? 0 : fixed_place_ - fixed_place_ % chunk_[fixed_axis_];
  for (std::vector<Index> first(shape.size()), end = chunk; left > 0 && first[0] < shape[0];) {
    const std::vector<hsize_t> offset = with_fixed_axis({first.begin(), first.end()}, fixed);
    if (is_stored(dataset_, offset, may_be_cached)) {
      std::ranges::transform(first, chunk, end.begin(), std::plus());
      coverage.add(first, end);
      --left;
    }
    std::size_t axis = shape.size() - 1;
    while ((first[axis] += chunk[axis]) >= shape[axis] && axis > 0) first[axis--] = 0;
  }
  coverage.report(info_);
}

void Hdf5Stack::read_crop(const Crop& crop, std::byte* out) const {
  if (raw_chunks_) return Frames::read_crop(crop, out);
  read_through_library(0, info_.scan_shape.value_or(Shape{1, info_.frame_count}), crop, out);
}

void Hdf5Stack::read_frames(Index first, Index count, std::byte* out) const {
  const Index row_length = info_.scan_shape ? info_.scan_shape->columns : info_.frame_count;
  for (const Index end = first + count; first < end;) {
    const Index run = raw_chunks_ ? 1 : std::min(end - first, row_length - first % row_length);
    if (raw_chunks_) {
      read_raw_chunk(first, out);
    } else {
      read_through_library(first, {1, run}, {0, 0, info_.detector_shape}, out);
    }
    first += run;
    out += run * info_.frame_bytes();
  }
}

std::vector<hsize_t> Hdf5Stack::offset_of(Index frame) const {
  const auto index = static_cast<hsize_t>(frame);
  if (!info_.scan_shape) return with_fixed_axis({index, 0, 0}, fixed_place_);
  const auto columns = static_cast<hsize_t>(info_.scan_shape->columns);
  return with_fixed_axis({index / columns, index % columns, 0, 0}, fixed_place_);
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
      // It was never written, so it holds the fill value.
      return read_through_library(frame, {1, 1}, {0, 0, info_.detector_shape}, out);
    }
    if (stored_bytes > 2 * frame_bytes + 4096) report_damage(frame);
    chunk = Buffer<std::uint8_t>(static_cast<Index>(stored_bytes));
    if (!read_chunk(dataset_, offset, skipped, {chunk.data(), stored_bytes}))
      return read_through_library(frame, {1, 1}, {0, 0, info_.detector_shape}, out);
  }
  if (!decode_chunk(pipeline_, skipped, {chunk.data(), stored_bytes},
                    {reinterpret_cast<std::uint8_t*>(out), frame_bytes})) {
    report_damage(frame);
  }
}

void Hdf5Stack::read_through_library(Index first, Shape frames, const Crop& crop,
                                     std::byte* out) const {
  std::vector<hsize_t> offset = offset_of(first);
  offset.end()[-2] = crop.top;
  offset.end()[-1] = crop.left;
  const std::array sizes{frames.rows, frames.columns, crop.shape.rows, crop.shape.columns};
  const std::vector<hsize_t> extent =
      with_fixed_axis({sizes.begin() + (info_.scan_shape ? 0 : 1), sizes.end()}, 1);
  // Where nothing was written and no fill is asked for, HDF5 leaves the memory as it is.
  std::fill_n(out, frames.size() * crop.shape.size() * size_of(info_.element_type), std::byte{0});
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
