#include "msrm/cuda/products.h"

#include <mutex>

#include "gpu/queue.h"

namespace assay::msrm::cuda {

// A dense matrix on the GPU.
struct Stored {
  gpu::Array<double> values;
  Shape shape;

  [[nodiscard]] gpu::Matrix from_row(Index row = 0, bool transposed = false) const {
    return {values.data() + row, ElementType::float64, shape.rows, transposed};
  }
};

namespace {

Stored upload(const gpu::Queue& queue, const MatrixXd& matrix) {
  return {queue.upload(matrix), {matrix.rows(), matrix.cols()}};
}

MatrixXd download(const gpu::Queue& queue, const Stored& stored) {
  MatrixXd matrix(stored.shape.rows, stored.shape.columns);
  queue.runtime().download(stored.values.data(), stored.values.bytes(), matrix.data(),
                           queue.stream());
  return matrix;
}

MatrixXd multiply(const gpu::Queue& queue, const Stored& a, bool transposed, const Stored& b) {
  const Shape shape{transposed ? a.shape.columns : a.shape.rows, b.shape.columns};
  if (shape.size() == 0 || b.shape.rows == 0) return MatrixXd::Zero(shape.rows, shape.columns);
  const Stored c{queue.allocate<double>(shape.size()), shape};
  queue.runtime().multiply(
      {a.from_row(0, transposed), b.from_row(), c.from_row(), shape, b.shape.rows}, queue.stream());
  return download(queue, c);
}

}  // namespace

struct Resident::Copy {
  Stored on(const gpu::Queue& queue, const MatrixXd& values) {
    const std::lock_guard lock(mutex);
    if (index != queue.where().index) {
      stored = upload(queue, values);
      queue.wait();  // a later call may be on another stream
      index = queue.where().index;
    }
    return stored;
  }

  std::mutex mutex;
  int index = -1;  // of the GPU that has it
  Stored stored;
};

Resident::Resident() : copy_(std::make_shared<Copy>()) {}

MatrixXd Resident::product(const Gpu& where, const MatrixXd& values, bool transposed, In b) const {
  const gpu::Queue queue(where);
  return multiply(queue, copy_->on(queue, values), transposed, upload(queue, b));
}

double Resident::residual_moments(const Gpu& where, const MatrixXd& values, In design,
                                  In coefficients, Out moments) const {
  const gpu::Queue queue(where);
  gpu::Runtime& runtime = queue.runtime();
  const Stored data = copy_->on(queue, values);
  const Stored regressors = upload(queue, design);
  const Stored errors{queue.allocate<double>(values.size()), data.shape};
  runtime.copy(data.values.data(), data.values.bytes(), errors.values.data(), queue.stream());
  runtime.multiply({regressors.from_row(), upload(queue, coefficients).from_row(),
                    errors.from_row(), data.shape, design.cols(), -1, 1},
                   queue.stream());
  moments = multiply(queue, regressors, true, errors);
  return runtime.sum_squares(errors.values.data(), values.size(), queue.stream());
}

void inner_products(const Gpu& where, In a, In b, Out c) {
  const gpu::Queue queue(where);
  c = multiply(queue, upload(queue, a), true, upload(queue, b));
}

bool factor_panel(const Gpu& where, Out panel, double unit, double* excess) {
  const Index size = panel.cols();
  Eigen::Map<VectorXd> beyond(excess, size);
  beyond = panel.diagonal();
  panel.diagonal().array() += unit;
  const gpu::Queue queue(where);
  const Stored stored = upload(queue, panel);
  if (!queue.runtime().factor(stored.from_row(), size, queue.stream())) return false;
  if (panel.rows() > size)
    queue.runtime().divide(stored.from_row(0, true), stored.from_row(size),
                           {panel.rows() - size, size}, queue.stream());
  panel = download(queue, stored);
  // Taking `unit` from a squared pivot would lose a small excess.
  for (Index j = 0; j + 1 < size; ++j)
    beyond.tail(size - j - 1) -= panel.col(j).segment(j + 1, size - j - 1).cwiseAbs2();
  return true;
}

void divide_by_lower(const Gpu& where, In lower, Out rows) {
  const gpu::Queue queue(where);
  const Stored stored = upload(queue, rows);
  queue.runtime().divide(upload(queue, lower).from_row(), stored.from_row(), stored.shape,
                         queue.stream());
  rows = download(queue, stored);
}

}  // namespace assay::msrm::cuda
