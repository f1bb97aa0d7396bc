#include "core/tensor_checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/reject.h"

namespace assay {
namespace {

void require_present(std::string_view name, const Tensor& tensor) {
  if (!tensor) reject("{} is missing.", name);
}

void require_addressable(std::string_view name, const Tensor& tensor) {
  double elements = 1;
  double reach = 0;
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    const auto extent = static_cast<double>(tensor.shape[axis]);
    if (extent < 0) reject("{} cannot have the shape [{}].", name, fmt::join(tensor.shape, ", "));
    elements *= std::max(extent, 1.0);
    reach += std::max(extent - 1, 0.0) * std::abs(static_cast<double>(tensor.strides[axis]));
  }
  if (std::max(elements, reach) > kMaxTensorElements) {
    reject("{} spans more than 2^48 elements.", name);
  }
  if (tensor.size() == 0) return;
  if (tensor.data == nullptr) reject("{} is a null pointer.", name);
  if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (size_of(tensor.type) - 1)) != 0) {
    reject("{} is not aligned to its elements.", name);
  }
}

void require_apart(const Footprint& a, const Footprint& b) {
  if (a.begin < b.end && b.begin < a.end) reject("{} overlaps {} in memory.", a.name, b.name);
}

}  // namespace

void require_rank(std::string_view name, const Tensor& tensor, int rank, std::string_view axes) {
  require_present(name, tensor);
  if (tensor.shape.rank() != rank) {
    reject("{} must have the shape {}, not [{}].", name, axes, fmt::join(tensor.shape, ", "));
  }
}

void require_type(std::string_view name, const Tensor& tensor,
                  std::initializer_list<ElementType> types) {
  if (std::ranges::find(types, tensor.type) != types.end()) return;
  std::vector<std::string_view> names;
  for (const ElementType type : types) names.push_back(name_of(type));
  reject("{} must be {}, not {}.", name, fmt::join(names, " or "), name_of(tensor.type));
}

void require_tensor(std::string_view name, const Tensor& tensor, ElementType type,
                    const Extents& shape, int free_axes) {
  require_present(name, tensor);
  require_type(name, tensor, {type});
  if (tensor.shape != shape) {
    reject("{} must have the shape [{}], not [{}].", name, fmt::join(shape, ", "),
           fmt::join(tensor.shape, ", "));
  }
  if (tensor.strides.rank() != shape.rank()) reject("{} needs one stride for each axis.", name);
  require_addressable(name, tensor);
  if (tensor.size() == 0) return;
  Index stride = 1;
  for (int axis = shape.rank() - 1; axis >= free_axes; stride *= shape[axis--]) {
    if (shape[axis] == 1 || tensor.strides[axis] == stride) continue;
    reject("{} must be contiguous from axis {} on, but its strides are [{}].", name, free_axes,
           fmt::join(tensor.strides, ", "));
  }
}

void require_apart(std::span<const Footprint> outputs, std::span<const Footprint> inputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    for (const Footprint& input : inputs) require_apart(outputs[i], input);
    for (const Footprint& other : outputs.first(i)) require_apart(outputs[i], other);
  }
}

}  // namespace assay
