#include <cuda_runtime_api.h>

#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "core/reject.h"
#include "gpu/libraries.h"
#include "gpu/runtime.h"

namespace assay::gpu {
namespace {

[[noreturn]] void fail(bool out_of_memory, std::string_view what, const auto& cause) {
  if (out_of_memory) reject("Not enough memory on the GPU for {}.", what);
  throw std::runtime_error(fmt::format("CUDA failed in {}: {}.", what, cause));
}

void check(cudaError_t status, std::string_view what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the next call does not inherit it
  if (status == cudaErrorNoKernelImageForDevice)
    throw Unavailable("There is no CUDA backend for this GPU: it needs compute capability 8.0.");
  fail(status == cudaErrorMemoryAllocation, what, cudaGetErrorString(status));
}

void check(cufftResult status) {
  if (status != CUFFT_SUCCESS) fail(status == CUFFT_ALLOC_FAILED, "cuFFT", int{status});
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail(status == CUBLAS_STATUS_ALLOC_FAILED, "cuBLAS", static_cast<int>(status));
}

void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS)
    fail(status == CUSOLVER_STATUS_ALLOC_FAILED, "cuSOLVER", static_cast<int>(status));
}

cudaStream_t native(Stream stream) { return static_cast<cudaStream_t>(stream); }

int to_int(Index count) {
  if (count > std::numeric_limits<int>::max())
    reject("{} is more than CUDA takes in one call.", count);
  return static_cast<int>(count);
}

cudaDataType type_of(const Matrix& matrix) {
  return matrix.type == ElementType::float64   ? CUDA_R_64F
         : matrix.type == ElementType::float32 ? CUDA_R_32F
         : matrix.type == ElementType::float16 ? CUDA_R_16F
                                               : CUDA_R_16BF;
}

cublasOperation_t operation_of(const Matrix& matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

class Cuda final : public Runtime {
 public:
  Cuda() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0) return;
    int driver = 0;
    cudaDriverGetVersion(&driver);
    throw Unavailable(
        "There is no CUDA backend to use: " +
        (driver == 0 ? "this machine has no NVIDIA driver."
         : status == cudaErrorInsufficientDriver
             ? fmt::format("the NVIDIA driver is too old for CUDA {}.", CUDART_VERSION / 1000)
             : fmt::format("{}.", cudaGetErrorString(status))));
  }

  int current() override {
    int index = 0;
    check(cudaGetDevice(&index), "finding the GPU");
    return index;
  }

  void select(int index) override {
    const cudaError_t status = cudaSetDevice(index);
    if (status == cudaErrorInvalidDevice)
      throw Unavailable(fmt::format("There is no GPU {}.", index));
    check(status, "choosing the GPU");
  }

  std::string name() override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, current()), "naming the GPU");
    return properties.name;
  }

  Index free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "measuring memory");
    return static_cast<Index>(free);
  }

  void aside(const std::function<void(Stream)>& work) override {
    struct Scope {
      Scope() { cudaThreadExchangeStreamCaptureMode(&mode); }
      ~Scope() {
        if (stream != nullptr) cudaStreamDestroy(stream);
        cudaThreadExchangeStreamCaptureMode(&mode);
      }
      cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
      cudaStream_t stream = nullptr;
    } scope;
    check(cudaStreamCreateWithFlags(&scope.stream, cudaStreamNonBlocking), "a stream");
    work(scope.stream);
  }

  void* allocate(Index bytes, Stream stream) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool(), native(stream));
    if (status != cudaSuccess) check(status, fmt::format("an array of {} MB", bytes / 1000000));
    return memory;
  }

  void release(void* memory, Stream stream) noexcept override {
    cudaFreeAsync(memory, native(stream));
  }

  void* allocate_pinned(Index bytes) override {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, bytes), "a buffer for transfers");
    return memory;
  }

  void release_pinned(void* memory) noexcept override { cudaFreeHost(memory); }

  bool reaches(const void* memory) override {
    cudaPointerAttributes place{};
    check(cudaPointerGetAttributes(&place, memory), "looking up a pointer");
    if (place.type == cudaMemoryTypeDevice) return place.device == current();
    return place.type != cudaMemoryTypeUnregistered && place.devicePointer == memory;
  }

  void upload(const void* from, Index bytes, void* to, Stream stream) override {
    transfer(from, bytes, to, cudaMemcpyHostToDevice, stream);
  }

  void download(const void* from, Index bytes, void* to, Stream stream) override {
    transfer(from, bytes, to, cudaMemcpyDeviceToHost, stream);
    wait(stream);
  }

  void copy(const void* from, Index bytes, void* to, Stream stream) override {
    transfer(from, bytes, to, cudaMemcpyDeviceToDevice, stream);
  }

  void clear(void* memory, Index bytes, Stream stream) override {
    if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, native(stream)), "clearing memory");
  }

  void wait(Stream stream) override { check(cudaStreamSynchronize(native(stream)), "a kernel"); }

  void launch(const Launch& launch, Stream stream) override {
    void* arguments = const_cast<void*>(launch.arguments);
    check(cudaLaunchKernel(launch.entry, dim3(to_int(launch.blocks)), dim3(launch.threads),
                           &arguments, 0, native(stream)),
          "a launch");
  }

  Fft plan_fft(Transform transform, Shape shape, Index count, Stream stream) override {
    const Cufft& cufft = Cufft::get();
    const bool real = transform == Transform::real_forward;
    std::array sides{to_int(shape.rows), to_int(shape.columns)};
    cufftHandle made = 0;
    check(cufft.plan_many(&made, 2, sides.data(), nullptr, 1, 0, nullptr, 1, 0,
                          real ? CUFFT_R2C : CUFFT_C2C, to_int(count)));
    const std::shared_ptr<void> owner(nullptr, [&cufft, made](void*) { cufft.destroy(made); });
    check(cufft.set_stream(made, native(stream)));
    const int sign = transform == Transform::backward ? CUFFT_INVERSE : CUFFT_FORWARD;
    return [&cufft, owner, made, real, sign](void* in, void* out) {
      auto* result = static_cast<cufftComplex*>(out);
      check(real ? cufft.real_to_complex(made, static_cast<cufftReal*>(in), result)
                 : cufft.complex_to_complex(made, static_cast<cufftComplex*>(in), result, sign));
    };
  }

  void multiply(const Product& product, Stream stream) override {
    const auto& [a, b, c, shape, depth, scale, keep] = product;
    const bool wide = a.type == ElementType::float64;
    const std::array narrow{static_cast<float>(scale), static_cast<float>(keep)};
    const std::lock_guard lock(mutex_);
    check(Cublas::get().gemm(
        blas(stream), operation_of(a), operation_of(b), shape.rows, shape.columns, depth,
        wide ? static_cast<const void*>(&scale) : narrow.data(), a.data, type_of(a), a.stride,
        b.data, type_of(b), b.stride, wide ? static_cast<const void*>(&keep) : &narrow[1], c.data,
        type_of(c), c.stride, wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }

  double sum_squares(const double* values, Index count, Stream stream) override {
    double sum = 0;
    const std::lock_guard lock(mutex_);
    check(Cublas::get().dot(blas(stream), count, values, 1, values, 1, &sum));
    return sum;
  }

  bool factor(const Matrix& square, Index size, Stream stream) override {
    const Cusolver& cusolver = Cusolver::get();
    auto* values = static_cast<double*>(square.data);
    const std::lock_guard lock(mutex_);
    cusolverDnHandle_t& handle = solvers_[{current(), stream}];
    if (handle == nullptr) {
      check(cusolver.create(&handle));
      check(cusolver.set_stream(handle, native(stream)));
    }
    int length = 0;
    check(cusolver.potrf_size(handle, CUBLAS_FILL_MODE_LOWER, to_int(size), values,
                              to_int(square.stride), &length));
    const std::shared_ptr<double> work(
        static_cast<double*>(allocate((Index{length} + 1) * 8, stream)),
        [this, stream](double* memory) { release(memory, stream); });
    auto* verdict = reinterpret_cast<int*>(work.get() + length);
    check(cusolver.potrf(handle, CUBLAS_FILL_MODE_LOWER, to_int(size), values,
                         to_int(square.stride), work.get(), length, verdict));
    int failed_minor = 0;
    download(verdict, sizeof failed_minor, &failed_minor, stream);
    return failed_minor == 0;
  }

  void divide(const Matrix& lower, const Matrix& rows, Shape shape, Stream stream) override {
    const double one = 1;
    const std::lock_guard lock(mutex_);
    check(Cublas::get().trsm(blas(stream), CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER,
                             operation_of(lower), CUBLAS_DIAG_NON_UNIT, shape.rows, shape.columns,
                             &one, static_cast<const double*>(lower.data), lower.stride,
                             static_cast<double*>(rows.data), rows.stride));
  }

 private:
  static void transfer(const void* from, Index bytes, void* to, cudaMemcpyKind kind,
                       Stream stream) {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, native(stream)), "a transfer");
  }

  // The device's own pool gives its memory back at every wait, and getting it again is slow.
  cudaMemPool_t pool() {
    const int index = current();
    const std::lock_guard lock(pools_mutex_);
    cudaMemPool_t& made = pools_[index];
    if (made != nullptr) return made;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, index};
    check(cudaMemPoolCreate(&made, &properties), "making a pool of memory");
    std::uint64_t kept_bytes = std::uint64_t{512} << 20;
    check(cudaMemPoolSetAttribute(made, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
          "making a pool of memory");
    return made;
  }

  // cuBLAS repeats its bits only if each stream has a handle of its own.
  cublasHandle_t blas(Stream stream) {
    const Cublas& cublas = Cublas::get();
    cublasHandle_t& handle = handles_[{current(), stream}];
    if (handle == nullptr) {
      aside([&](Stream) { check(cublas.create(&handle)); });
      check(cublas.set_math_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    }
    check(cublas.set_stream(handle, native(stream)));
    return handle;
  }

  std::mutex mutex_;
  std::mutex pools_mutex_;
  std::map<int, cudaMemPool_t> pools_;
  std::map<std::pair<int, Stream>, cublasHandle_t> handles_;
  std::map<std::pair<int, Stream>, cusolverDnHandle_t> solvers_;
};

}  // namespace

Runtime& cuda_runtime() {
  static auto* const kRuntime = new Cuda;  // arrays may be freed during the program's exit
  return *kRuntime;
}

}  // namespace assay::gpu
