#pragma once

#include <random>
#include <span>
#include <vector>

#include "assay/core/tensor.h"
#include "assay/qualify/run.h"
#include "cases/side.h"
#include "core/draws.h"
#include "core/memory.h"

namespace assay::cases {

// A dense tensor that owns its elements.
class Values {
 public:
  Values() = default;
  explicit Values(const Extents& shape, ElementType type = ElementType::float32)
      : view_(nullptr, type, shape), bytes_(byte_count(), std::byte{}) {
    view_.data = bytes_.data();
  }

  static Values normal(const Extents& shape, std::mt19937& random, float deviation = 1,
                       float mean = 0) {
    Values values(shape);
    draws::Normal<float> draw(mean, deviation);
    for (float& value : values.as<float>()) value = draw(random);
    return values;
  }

  [[nodiscard]] Values converted(ElementType type) const {
    Values result(view_.shape, type);
    if (type == view_.type) {
      std::ranges::copy(as<std::byte>(), result.bytes_.data());
      return result;
    }
    for (Index i = 0; i < view_.size(); ++i) result.set(i, (*this)[i]);
    return result;
  }

  operator MutableTensor() const { return for_kernel(); }
  operator Tensor() const { return for_kernel(); }
  [[nodiscard]] const MutableTensor& view() const { return view_; }
  [[nodiscard]] Index byte_count() const { return view_.size() * size_of(view_.type); }

  double operator[](Index i) const { return read_scalar(view_.type, view_.data, i); }
  void set(Index i, double value) const { write_scalar(view_.type, view_.data, i, value); }

  template <typename T>
  [[nodiscard]] std::span<T> as() const {
    return {static_cast<T*>(view_.data), byte_count() / sizeof(T)};
  }

  [[nodiscard]] Array array() const {
    const auto bytes = as<std::byte>();
    return {view_.type, {view_.shape.begin(), view_.shape.end()}, {bytes.begin(), bytes.end()}};
  }

  // For use as an output of `run`.
  const Values& poisoned(qualify::Run& run) const {
    run.poison(as<std::byte>());
    return *this;
  }

  // As float32, so that sides which store different types can be compared.
  void report(qualify::Run& run, const std::string& name) const {
    if (run.gated())
      run.untimed([&] { run.output(name, fetched().converted(ElementType::float32).array()); });
  }

  // With whatever this side has written on the GPU.
  const Values& fetched() const {
    const Side* side = Side::on_gpu;
    if (side != nullptr && sent_for_ == side->number_)
      side->queue_->runtime().download(twin_.data(), byte_count(), view_.data,
                                       side->queue_->stream());
    return *this;
  }

 private:
  // A timed run finds its tensors on the GPU already.
  [[nodiscard]] MutableTensor for_kernel() const {
    const Side* side = Side::on_gpu;
    if (side == nullptr || !view_) return view_;
    const gpu::Queue& queue = *side->queue_;
    if (sent_for_ == 0) twin_ = queue.allocate<std::byte>(byte_count());
    if (sent_for_ == 0 || (side->gated_ && sent_for_ != side->number_)) {
      queue.runtime().upload(view_.data, byte_count(), twin_.data(), queue.stream());
      sent_for_ = side->number_;
    }
    return {twin_.data(), view_.type, view_.shape};
  }

  MutableTensor view_;
  Buffer<std::byte> bytes_;
  mutable gpu::Array<std::byte> twin_;
  mutable Index sent_for_ = 0;  // the number of the last side that it was copied for
};

}  // namespace assay::cases
