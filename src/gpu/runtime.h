#pragma once

#include <functional>
#include <string>
#include <typeindex>

#include "assay/core/error.h"
#include "assay/core/tensor.h"

// All that the engines ask of CUDA and its libraries.
namespace assay::gpu {

using Stream = void*;

// There is no GPU that this build can use.
class Unavailable : public InputError {
 public:
  using InputError::InputError;
};

struct Launch {
  std::type_index kernel;
  const void* entry;
  const void* arguments;
  Index blocks;
  int threads;
};

// Column-major.
struct Matrix {
  void* data;
  ElementType type;
  Index stride;  // from one column to the next
  bool transposed = false;
};

// c = scale a b + keep c, where c has `shape`. a and b are of one type, and c of that or float32.
struct Product {
  Matrix a;
  Matrix b;
  Matrix c;
  Shape shape;
  Index depth;
  double scale = 1;
  double keep = 0;
};

// Unnormalised 2D transforms in single precision, of row-major arrays one after another. That of
// real values has columns / 2 + 1 columns.
enum class Transform { real_forward, forward, backward };
using Fft = std::function<void(void* in, void* out)>;

// Work is put on a stream, and may still be running on return, unless it gives the host a value.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // The calling thread's GPU.
  virtual int current() = 0;
  virtual void select(int index) = 0;
  virtual std::string name() = 0;
  virtual Index free_bytes() = 0;

  // Runs `work` on a stream of its own, even while the thread is capturing a graph.
  virtual void aside(const std::function<void(Stream)>& work) = 0;

  virtual void* allocate(Index bytes, Stream stream) = 0;
  virtual void release(void* memory, Stream stream) noexcept = 0;
  virtual void* allocate_pinned(Index bytes) = 0;
  virtual void release_pinned(void* memory) noexcept = 0;
  virtual bool reaches(const void* memory) = 0;

  // `from` may be reused at once, unless it is pinned.
  virtual void upload(const void* from, Index bytes, void* to, Stream stream) = 0;
  virtual void download(const void* from, Index bytes, void* to, Stream stream) = 0;
  virtual void copy(const void* from, Index bytes, void* to, Stream stream) = 0;
  virtual void clear(void* memory, Index bytes, Stream stream) = 0;
  virtual void wait(Stream stream) = 0;
  virtual void launch(const Launch& launch, Stream stream) = 0;

  virtual Fft plan_fft(Transform transform, Shape shape, Index count, Stream stream) = 0;
  virtual void multiply(const Product& product, Stream stream) = 0;
  virtual double sum_squares(const double* values, Index count, Stream stream) = 0;

  // The lower Cholesky factor in place, in float64. False unless it is positive definite.
  virtual bool factor(const Matrix& square, Index size, Stream stream) = 0;

  // rows = rows lower⁻¹, where `rows` has `shape`.
  virtual void divide(const Matrix& lower, const Matrix& rows, Shape shape, Stream stream) = 0;
};

// Throws Unavailable.
Runtime& cuda_runtime();

// Opens cuFFT, cuBLAS and cuSOLVER, which needs no GPU. Throws Unavailable.
void open_libraries();

// For tests, which put an emulator in CUDA's place. Null undoes that.
void stand_in_for_cuda(Runtime* runtime);

}  // namespace assay::gpu
