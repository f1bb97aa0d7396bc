#include <cstring>
#include <utility>

#include "assay/core/frames.h"
#include "core/byte_order.h"
#include "core/reject.h"

namespace assay {
namespace {

class ArrayFrames final : public Frames {
 public:
  ArrayFrames(const ArrayView& array, std::shared_ptr<const void> owner)
      : data_(static_cast<const std::byte*>(array.data)),
        stored_(StoredType::parse(array.type)),
        strides_(array.strides),
        owner_(std::move(owner)) {
    info_.element_type = stored_.type;
    info_.set_dimensions(array.shape);
    if (strides_.empty()) {
      strides_.assign(array.shape.size(), size_of(stored_.type));
      for (std::size_t axis = strides_.size() - 1; axis > 0; --axis) {
        strides_[axis - 1] = strides_[axis] * array.shape[axis];
      }
    }
    if (strides_.size() != array.shape.size()) {
      reject("The array has {} dimensions but {} strides.", array.shape.size(), strides_.size());
    }
    if (!info_.scan_shape) strides_.insert(strides_.begin(), 0);
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    const auto [rows, columns] = info_.detector_shape;
    const Index scan_columns = info_.scan_shape ? info_.scan_shape->columns : info_.frame_count;
    const Index size = size_of(stored_.type);
    const Index run = strides_[3] == size ? columns : 1;
    std::byte* next = out;
    for (Index frame = first; frame < first + count; ++frame) {
      const std::byte* source =
          data_ + frame / scan_columns * strides_[0] + frame % scan_columns * strides_[1];
      for (Index row = 0; row < rows; ++row) {
        for (Index column = 0; column < columns; column += run, next += run * size) {
          std::memcpy(next, source + row * strides_[2] + column * strides_[3], run * size);
        }
      }
    }
    stored_.make_native(out, count * rows * columns);
  }

  const std::byte* data_;
  StoredType stored_;
  std::vector<Index> strides_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<Frames> view_frames(const ArrayView& array, std::shared_ptr<const void> owner) {
  return std::make_shared<ArrayFrames>(array, std::move(owner));
}

}  // namespace assay
