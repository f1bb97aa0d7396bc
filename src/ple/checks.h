#pragma once

#include <optional>
#include <string_view>

#include "core/tensor_checks.h"
#include "gpu/queue.h"
#include "ple/backend.h"

namespace assay::ple {

// Checks one call's arguments, and notes their memory so that `run` can refuse an overlap.
class Call {
 public:
  explicit Call(const Execution& execution);

  // One of these sets the shape that the other arguments must fit.
  void shape_from_streams(std::string_view name, const Tensor& streams);
  void shape_from(const Experts& experts);
  void shape_from(const Shape& shape) { shape_ = shape; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

  void reads_streams(std::string_view name, const Tensor& x);
  void reads_block(std::string_view name, const Tensor& x);
  void reads_numbers(std::string_view name, const Tensor& x, const Extents& shape, int free_axes);
  void reads_indices(std::string_view name, const Tensor& x, const Extents& shape);
  void reads(std::string_view name, const Tensor& x, ElementType type, const Extents& shape);

  void writes_streams(std::string_view name, const MutableTensor& x);
  void writes(std::string_view name, const MutableTensor& x, ElementType type,
              const Extents& shape);
  void updates_residual(const Tensor& residual, const MutableTensor& residual_out);

  void check(const Experts& experts);
  void check(const Write& write);
  void check(const Norm& norm);
  void check(const Gate& gate);
  void check(const Gated& out);
  Index check(const Conv& conv);  // gives the rows of its history

  // `state` may be absent. Each of its slots has the shape `each`.
  void check_state(std::string_view name, const Tensor& state, ElementType type,
                   const Extents& each, const Sequences& sequences, bool written);

  void require_storage(std::string_view name, const Tensor& x) const;

  // A GPU's values cannot be looked at without waiting for it.
  [[nodiscard]] bool on_gpu() const { return queue_.has_value(); }

  // Every entry of `x`, which has one or two axes, must be from `lowest` to `end` - 1.
  void require_within(std::string_view name, const Tensor& x, Index lowest, Index end,
                      std::string_view of_what) const;

  template <typename Arguments>
  void run(Backend::Kernel<Arguments> Backend::*kernel, const Arguments& arguments) const {
    const Backend& backend = finish_checks();
    if (shape_.tokens > 0) (backend.*kernel)(arguments, shape_, Threads(execution_, "ple"));
  }

 private:
  class Footprints {
   public:
    void add(std::string_view name, const Tensor& x) { items_.at(count_++) = {name, x}; }
    [[nodiscard]] std::span<const Footprint> all() const { return {items_.data(), count_}; }

   private:
    std::array<Footprint, 16> items_;
    std::size_t count_ = 0;
  };

  [[nodiscard]] bool exact() const { return execution_.device == Device::reference; }
  [[nodiscard]] Extents streams() const { return {shape_.tokens, shape_.streams, shape_.width}; }
  void check_gains(std::string_view name, const Tensor& gains);
  void check(const Sequences& sequences);

  [[nodiscard]] const Backend& finish_checks() const;

  const Execution& execution_;
  std::optional<gpu::Queue> queue_;
  Shape shape_{};
  Footprints inputs_;
  Footprints outputs_;
};

void require_indices(std::string_view name, const Tensor& x);

}  // namespace assay::ple
