#include "ssb/cuda/spectrum.h"

#include <algorithm>
#include <numeric>

#include "core/numbers.h"

namespace assay::ssb::cuda {
namespace {

constexpr Index kGroupValues = Index{1} << 24;
constexpr Index kLargestGroup = 64;

}  // namespace

Spectrum::Spectrum(Context& context, const gpu::Queue& queue, const CleanScan& scan)
    : context_(context),
      scan_(scan),
      images_(scan),
      group_(std::clamp<Index>(kGroupValues / scan.store.scan.size(), 1, kLargestGroup)),
      fft_(queue.runtime().plan_fft(gpu::Transform::real_forward, scan.store.scan, group_,
                                    queue.stream())) {
  gpu::Runtime& runtime = queue.runtime();
  const Shape shape = scan.store.scan;
  const Index staged = 2 * group_ * shape.size() * Index{sizeof(float)};
  context.memory().leave_room("the transfer to the GPU", staged);
  reserved_ = context.memory().reserve(staged);
  staging_ = {static_cast<float*>(runtime.allocate_pinned(staged)),
              [&runtime](float* memory) { runtime.release_pinned(memory); }};

  const Index bins = shape.rows * (shape.columns / 2 + 1);
  const Index values = bins * std::ssize(scan.pixels);
  // A group's images and their spectra take about as much there as the staging does here.
  if (values * Index{sizeof(Complex)} > (runtime.free_bytes() - staged) / 3 * 2) return;
  resident_ = queue.allocate<Complex>(values);
  std::vector<Index> all(scan.pixels.size());
  std::iota(all.begin(), all.end(), 0);
  stream(queue, all, [&](const Spectra& run) {
    runtime.copy(run.values, run.count * bins * Index{sizeof(Complex)},
                 resident_.data() + run.first * bins, queue.stream());
  });
}

void Spectrum::visit(const gpu::Queue& queue, std::span<const Index> pixels, const Use& use) const {
  if (resident_.size() == 0) return stream(queue, pixels, use);
  const gpu::Array<Index> places = queue.upload(pixels);
  use({resident_.data(), places.data(), 0, places.size(), group_, scan_.store.scan});
}

// The CPU unpacks and cleans one group's images while the GPU takes and transforms the one before.
void Spectrum::stream(const gpu::Queue& queue, std::span<const Index> pixels,
                      const Use& use) const {
  const Shape shape = scan_.store.scan;
  const Index count = std::ssize(pixels);
  const auto scale = static_cast<float>(1 / (scan_.level * static_cast<double>(shape.size())));
  const auto images = queue.zeros<float>(group_ * shape.size());
  const auto spectra = queue.allocate<Complex>(group_ * shape.rows * (shape.columns / 2 + 1));
  const auto size_of_group = [&](Index index) { return std::min(group_, count - index * group_); };
  const auto send = [&](Index index) {
    float* staged = staging_.get() + index % 2 * group_ * shape.size();
    context_.for_each(size_of_group(index), [&](Index i) {
      for (Index row = 0; row < shape.rows; ++row)
        images_.load(scan_.pixels[pixels[index * group_ + i]], row, scale,
                     staged + i * shape.size() + row * shape.columns);
    });
    queue.wait();  // so that the other half of the staging is free for the next group
    queue.runtime().upload(staged, size_of_group(index) * shape.size() * Index{sizeof(float)},
                           images.data(), queue.stream());
    fft_(images.data(), spectra.data());
    use({spectra.data(), nullptr, index * group_, size_of_group(index), group_, shape});
  };
  queue.wait();
  scan_.store.in_batches(
      divide_up(count, group_),
      [&](Index index, std::vector<Index>& list) {
        for (const Index pixel : pixels.subspan(index * group_, size_of_group(index)))
          scan_.list_slots(pixel, list);
      },
      [&](Index first, Index end) {
        for (Index index = first; index < end; ++index) send(index);
      });
  queue.wait();
}

}  // namespace assay::ssb::cuda
