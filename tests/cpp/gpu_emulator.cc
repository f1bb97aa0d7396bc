#include "gpu_emulator.h"

#include <fftw3.h>
#include <sys/mman.h>

#include <algorithm>
#include <stdexcept>

#include "core/numbers.h"
#include "density/cuda/kernels.h"
#include "gpu/kernels.h"
#include "ple/cuda/kernels.h"
#include "ssb/cuda/kernels.h"

namespace assay::testing {
namespace {

constexpr Index kPage = 4096;
constexpr Index kAlignment = 16;

template <int kThreads>
struct Block {
  Index index;
  bool backwards;

  template <typename Work>
  void over(int count, const Work& work) const {
    for (int i = 0; i < count; ++i) work(backwards ? count - 1 - i : i);
  }

  template <typename Work>
  void each(const Work& work) const {
    over(kThreads, work);
  }

  template <typename Work>
  [[nodiscard]] auto sum(const Work& work) const {
    std::array<decltype(work(0)), kThreads> parts;
    each([&](int thread) { parts[thread] = work(thread); });
    for (int step = 1; step < kThreads; step *= 2) {
      for (int i = 0; i + step < kThreads; i += 2 * step) parts[i] = parts[i] + parts[i + step];
    }
    return parts[0];
  }

  template <typename Work>
  void in_one_warp(int steps, const Work& work) const {
    for (int step = 0; step < steps; ++step) over(gpu::kWarp, [&](int lane) { work(step, lane); });
  }
};

template <typename Kernel>
bool run_if_named(const gpu::Launch& launch, bool backwards) {
  if (launch.kernel != typeid(Kernel)) return false;
  for (Index i = 0; i < launch.blocks; ++i) {
    typename Kernel::Shared shared;
    std::memset(static_cast<void*>(&shared), 0xFF, sizeof shared);
    (*static_cast<const Kernel*>(launch.arguments))(
        Block<Kernel::kThreads>{backwards ? launch.blocks - 1 - i : i, backwards}, shared);
  }
  return true;
}

template <typename... Kernels>
bool run_among(gpu::List<Kernels...> /*kernels*/, const gpu::Launch& launch, bool backwards) {
  return (run_if_named<Kernels>(launch, backwards) || ...);
}

// An array ends where a page that is never readable begins.
char* first_page(const char* memory) {
  return const_cast<char*>(memory) - reinterpret_cast<std::uintptr_t>(memory) % kPage;
}
Index open_bytes(Index bytes) { return round_up(round_up(bytes, kAlignment), kPage); }

double entry(const gpu::Matrix& m, Index row, Index column) {
  const Index at = m.transposed ? row * m.stride + column : column * m.stride + row;
  return m.type == ElementType::float64 ? static_cast<const double*>(m.data)[at]
                                        : read_scalar(m.type, m.data, at);
}

double& cell(const gpu::Matrix& m, Index row, Index column) {
  return static_cast<double*>(m.data)[column * m.stride + row];
}

}  // namespace

class GpuEmulator::Access {
 public:
  Access(GpuEmulator& owner, gpu::Stream stream) : lock_(owner.mutex_), owner_(owner) {
    owner.last_stream = stream;
    protect(PROT_READ | PROT_WRITE);
  }
  ~Access() { protect(PROT_NONE); }

 private:
  void protect(int rights) const {
    for (const auto& [memory, bytes] : owner_.arrays_)
      mprotect(first_page(memory), open_bytes(bytes), rights);
  }

  std::lock_guard<std::recursive_mutex> lock_;
  GpuEmulator& owner_;
};

GpuEmulator::GpuEmulator() { gpu::stand_in_for_cuda(this); }
GpuEmulator::~GpuEmulator() { gpu::stand_in_for_cuda(nullptr); }

void GpuEmulator::select(int index) {
  throw gpu::Unavailable("There is no GPU " + std::to_string(index) + ".");
}

void* GpuEmulator::allocate(Index bytes, gpu::Stream /*stream*/) {
  const std::lock_guard lock(mutex_);
  if (bytes > free_bytes()) throw InputError("Not enough memory on the GPU.");
  auto* pages = static_cast<char*>(mmap(nullptr, open_bytes(bytes) + kPage, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memset(pages, 0xFF, open_bytes(bytes));
  mprotect(pages, open_bytes(bytes) + kPage, PROT_NONE);
  char* memory = pages + open_bytes(bytes) - round_up(bytes, kAlignment);
  used_ += arrays_[memory] = bytes;
  ++blocking_calls;
  return memory;
}

void GpuEmulator::release(void* memory, gpu::Stream /*stream*/) noexcept {
  const std::lock_guard lock(mutex_);
  const auto array = arrays_.extract(static_cast<char*>(memory));
  used_ -= array.mapped();
  munmap(first_page(array.key()), open_bytes(array.mapped()) + kPage);
}

bool GpuEmulator::reaches(const void* memory) {
  const std::lock_guard lock(mutex_);
  const auto after = arrays_.upper_bound(static_cast<const char*>(memory));
  if (after == arrays_.begin()) return false;
  const auto& [start, bytes] = *std::prev(after);
  return memory < start + bytes;
}

void GpuEmulator::require_held(const void* memory, Index bytes) const {
  if (bytes == 0) return;
  const auto* start = static_cast<const char*>(memory);
  auto after = arrays_.upper_bound(start);
  if (after == arrays_.begin() ||
      start + bytes > std::prev(after)->first + std::prev(after)->second)
    throw std::logic_error("That is not within one of the GPU's arrays.");
}

void GpuEmulator::upload(const void* from, Index bytes, void* to, gpu::Stream stream) {
  const Access access(*this, stream);
  require_held(to, bytes);
  std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
  ++blocking_calls;
}

void GpuEmulator::download(const void* from, Index bytes, void* to, gpu::Stream stream) {
  const Access access(*this, stream);
  require_held(from, bytes);
  std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
  ++blocking_calls;
}

void GpuEmulator::copy(const void* from, Index bytes, void* to, gpu::Stream stream) {
  const Access access(*this, stream);
  require_held(from, bytes);
  require_held(to, bytes);
  std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
}

void GpuEmulator::clear(void* memory, Index bytes, gpu::Stream stream) {
  const Access access(*this, stream);
  require_held(memory, bytes);
  std::fill_n(static_cast<char*>(memory), bytes, 0);
}

void GpuEmulator::wait(gpu::Stream /*stream*/) {
  const std::lock_guard lock(mutex_);
  ++blocking_calls;
}

void GpuEmulator::launch(const gpu::Launch& launch, gpu::Stream stream) {
  const Access access(*this, stream);
  ++launches;
  if (!run_among(gpu::Kernels{}, launch, backwards) &&
      !run_among(density::cuda::Kernels{}, launch, backwards) &&
      !run_among(ple::cuda::Kernels{}, launch, backwards) &&
      !run_among(ssb::cuda::Kernels{}, launch, backwards)) {
    throw std::logic_error("The emulator does not know that kernel.");
  }
}

gpu::Fft GpuEmulator::plan_fft(gpu::Transform transform, Shape shape, Index count,
                               gpu::Stream stream) {
  return [=, this](void* in, void* out) {
    const Access access(*this, stream);
    const bool real = transform == gpu::Transform::real_forward;
    const std::array sides{static_cast<int>(shape.rows), static_cast<int>(shape.columns)};
    const int size = sides[0] * sides[1];
    const int results = real ? sides[0] * (sides[1] / 2 + 1) : size;
    require_held(in, count * size * (real ? 4 : 8));
    require_held(out, count * results * 8);
    const auto many = static_cast<int>(count);
    auto* result = static_cast<fftwf_complex*>(out);
    fftwf_plan plan =
        real ? fftwf_plan_many_dft_r2c(2, sides.data(), many, static_cast<float*>(in), nullptr, 1,
                                       size, result, nullptr, 1, results, FFTW_ESTIMATE)
             : fftwf_plan_many_dft(
                   2, sides.data(), many, static_cast<fftwf_complex*>(in), nullptr, 1, size, result,
                   nullptr, 1, size,
                   transform == gpu::Transform::forward ? FFTW_FORWARD : FFTW_BACKWARD,
                   FFTW_ESTIMATE);
    fftwf_execute(plan);
    fftwf_destroy_plan(plan);
  };
}

// It refuses the strides that cuBLAS does.
void GpuEmulator::multiply(const gpu::Product& product, gpu::Stream stream) {
  const Access access(*this, stream);
  const auto& [a, b, c, shape, depth, scale, keep] = product;
  for (const auto& [m, size] :
       {std::pair(a, Shape{shape.rows, depth}), {b, {depth, shape.columns}}, {c, shape}}) {
    const Shape stored = m.transposed ? Shape{size.columns, size.rows} : size;
    if (m.stride < std::max<Index>(1, stored.rows))
      throw std::logic_error("A stride is too short.");
    require_held(m.data, ((stored.columns - 1) * m.stride + stored.rows) * size_of(m.type));
  }
  for (Index i = 0; i < shape.size(); ++i) {
    const Index row = i % shape.rows;
    const Index column = i / shape.rows;
    double sum = keep == 0 ? 0 : keep * entry(c, row, column);
    for (Index k = 0; k < depth; ++k) sum += scale * entry(a, row, k) * entry(b, k, column);
    write_scalar(c.type, c.data, column * c.stride + row, sum);
  }
}

double GpuEmulator::sum_squares(const double* values, Index count, gpu::Stream stream) {
  const Access access(*this, stream);
  require_held(values, 8 * count);
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += square(values[i]);
  return sum;
}

bool GpuEmulator::factor(const gpu::Matrix& square, Index size, gpu::Stream stream) {
  const Access access(*this, stream);
  for (Index j = 0; j < size; ++j) {
    for (Index k = 0; k < j; ++k) {
      for (Index i = j; i < size; ++i)
        cell(square, i, j) -= cell(square, i, k) * cell(square, j, k);
    }
    if (!(cell(square, j, j) > 0)) return false;
    const double pivot = std::sqrt(cell(square, j, j));
    for (Index i = j; i < size; ++i) cell(square, i, j) /= pivot;
  }
  return true;
}

void GpuEmulator::divide(const gpu::Matrix& lower, const gpu::Matrix& rows, Shape shape,
                         gpu::Stream stream) {
  const Access access(*this, stream);
  const auto nth = [&](Index n) { return lower.transposed ? n : shape.columns - 1 - n; };
  for (Index n = 0; n < shape.columns; ++n) {
    for (Index i = 0; i < shape.rows; ++i) {
      for (Index done = 0; done < n; ++done)
        cell(rows, i, nth(n)) -= cell(rows, i, nth(done)) * entry(lower, nth(done), nth(n));
      cell(rows, i, nth(n)) /= entry(lower, nth(n), nth(n));
    }
  }
}

}  // namespace assay::testing
