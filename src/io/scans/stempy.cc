// Counted electrons. Frames are drawn from their events one at a time, and already binned.

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>

#include "core/memory.h"
#include "core/reject.h"
#include "io/hdf5/h5.h"
#include "io/scans/formats.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFrames = "/electron_events/frames";
constexpr Index kPagePositions = 128;  // HDF5 takes long over each read of such lists
constexpr Index kCachedEvents = Index{1} << 21;

Index read_side(const h5::Handle& object, const char* name, const fs::path& path) {
  const double side = h5::read_attribute(object, name).value_or(0);
  if (!(side >= 1 && side < 1e9))
    reject("The events in {} have no usable {}.", path.string(), name);
  return static_cast<Index>(side);
}

class EventFrames final : public Frames {
 public:
  EventFrames(const fs::path& path, Index factor) {
    const h5::Lock lock;
    const h5::Handle file = h5::open_file(path);
    dataset_ = h5::open_dataset(file, kFrames);
    const h5::Handle positions = h5::open_dataset(file, "/electron_events/scan_positions");
    const Shape whole{read_side(dataset_, "Nx", path), read_side(dataset_, "Ny", path)};
    info_.format = "stempy";
    info_.files = {path};
    info_.set_dimensions(std::array{read_side(positions, "Ny", path),
                                    read_side(positions, "Nx", path), whole.rows, whole.columns});
    index_lists(h5::read_attribute(file, "version") >= 3, positions);
    info_ = info_.binned(factor);
    info_.element_type = ElementType::uint16;
    info_.axes_are_known = true;
    info_.buffer_bytes =
        8 * kCachedEvents + h5::kFileBytes + 8 * (std::ssize(lists_) + info_.frame_count);
    path_ = fs::absolute(path);
    whole_ = whole;
    factor_ = factor;
  }

  [[nodiscard]] std::shared_ptr<const Frames> bin_directly(Index factor) const override {
    return std::make_shared<EventFrames>(path_, factor_ * factor);
  }

 private:
  struct Page {
    Index number;
    std::vector<std::uint32_t> events;
    std::vector<std::size_t> ends;  // of each position's events
  };

  // From version 3, each position has as many lists as the others, one after another. Before that,
  // each list names its position.
  void index_lists(bool in_order, const h5::Handle& positions) {
    const std::string name = info_.files[0].string();
    const std::vector<Index> shape = h5::dimensions_of(dataset_);
    const Index count = shape.size() == 1 ? shape[0] : 0;
    if (count < 1 ||
        (in_order ? count % info_.frame_count != 0 : h5::dimensions_of(positions) != shape))
      reject("The lists of events in {} do not match its {} scan positions.", name,
             info_.frame_count);
    require_memory(name, 16 * (static_cast<double>(count) + static_cast<double>(info_.frame_count)),
                   available_memory());
    std::vector<Index> owners(count, -1);
    if (in_order) {
      for (Index i = 0; i < count; ++i) owners[i] = i / (count / info_.frame_count);
    } else {
      H5Dread(*positions, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, owners.data());
    }
    starts_.resize(info_.frame_count + 1);
    for (const Index owner : owners) {
      if (owner < 0 || owner >= info_.frame_count)
        reject("A list of events in {} is outside the scan.", name);
      ++starts_[owner];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    lists_.resize(count);
    for (Index i = count - 1; i >= 0; --i) lists_[--starts_[owners[i]]] = i;
  }

  [[nodiscard]] Page read_page(Index number) const {
    const Index first = number * kPagePositions;
    const Index end = std::min(first + kPagePositions, info_.frame_count);
    const hsize_t count = starts_[end] - starts_[first];
    std::vector<hvl_t> lists(count);
    if (count > 0) {
      const h5::Handle source(H5Dget_space(*dataset_));
      const h5::Handle target(H5Screate_simple(1, &count, nullptr));
      const h5::Handle type(H5Tvlen_create(H5T_NATIVE_UINT32));
      H5Sselect_elements(*source, H5S_SELECT_SET, count, &lists_[starts_[first]]);
      if (H5Dread(*dataset_, *type, *target, *source, H5P_DEFAULT, lists.data()) < 0)
        reject("The file {} is damaged at frame {}.", path_.string(), first);
    }
    Page page{number, {}, {0}};
    for (Index position = first; position < end; ++position) {
      for (Index i = starts_[position]; i < starts_[position + 1]; ++i) {
        const auto [length, events] = lists[i - starts_[first]];
        std::copy_n(static_cast<const std::uint32_t*>(events), length,
                    std::back_inserter(page.events));
        H5free_memory(events);
      }
      page.ends.push_back(page.events.size());
    }
    return page;
  }

  [[nodiscard]] std::shared_ptr<const Page> find_page(Index number) const {
    const h5::Lock lock;
    for (const auto& page : pages_) {
      if (page->number == number) return page;
    }
    while (cached_ > kCachedEvents && pages_.size() > 1) {
      cached_ -= std::ssize(pages_.back()->events) + kPagePositions * 16;
      pages_.pop_back();
    }
    pages_.push_front(std::make_shared<const Page>(read_page(number)));
    cached_ += std::ssize(pages_.front()->events) + kPagePositions * 16;
    return pages_.front();
  }

  void read_frames(Index first, Index count, std::byte* out) const override {
    const Shape shape = info_.detector_shape;
    const auto width = static_cast<std::uint32_t>(whole_.columns);
    const auto factor = static_cast<std::uint32_t>(factor_);
    auto* frame = reinterpret_cast<std::uint16_t*>(out);
    for (Index i = first; i < first + count; ++i, frame += shape.size()) {
      std::fill_n(frame, shape.size(), 0);
      const auto page = find_page(i / kPagePositions);
      for (auto e = page->ends[i % kPagePositions]; e < page->ends[i % kPagePositions + 1]; ++e) {
        const std::uint32_t pixel = page->events[e];
        if (pixel >= whole_.size())
          reject("An event in frame {} of {} is off the detector.", i, path_.string());
        const Index row = pixel / width / factor;
        const Index column = pixel % width / factor;
        if (!shape.contains(row, column)) continue;
        std::uint16_t& value = frame[row * shape.columns + column];
        value += value < 0xFFFF ? 1 : 0;
      }
    }
  }

  fs::path path_;
  h5::Handle dataset_;
  Shape whole_;
  Index factor_ = 1;
  std::vector<hsize_t> lists_;  // in the order of their scan positions
  std::vector<Index> starts_;   // of each position in that
  mutable std::deque<std::shared_ptr<const Page>> pages_;
  mutable Index cached_ = 0;
};

}  // namespace

std::shared_ptr<Frames> open_events(const fs::path& path) {
  const h5::Lock lock;
  const h5::Handle frames = h5::open_dataset(h5::open_file(path), kFrames);
  if (!frames || H5Tget_class(*h5::Handle(H5Dget_type(*frames))) != H5T_VLEN) return nullptr;
  return std::make_shared<EventFrames>(path, 1);
}

}  // namespace assay::io
