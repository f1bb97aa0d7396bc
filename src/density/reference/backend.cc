// The formulas of docs/density.md, line by line, in float64.
#include <Eigen/Core>
#include <Eigen/LU>
#include <cmath>
#include <complex>

#include "density/backend.h"

namespace assay::density {
namespace {

using Complex = std::complex<double>;
using Matrix = Eigen::Matrix<Complex, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor, 4, 4>;
using Ket = Eigen::Matrix<Complex, Eigen::Dynamic, 1, 0, 4, 1>;
using Controls = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, count_controls(4), 1>;
constexpr Complex kI(0, 1);

Index offset(const Extents& strides, std::initializer_list<Index> place) {
  Index sum = 0;
  int axis = 0;
  for (const Index i : place) sum += i * strides[axis++];
  return sum;
}

void read(const Tensor& x, std::initializer_list<Index> place, Index count, double* values) {
  const Index first = offset(x.strides, place);
  for (Index i = 0; i < count; ++i) values[i] = read_scalar(x.type, x.data, first + i);
}

void write(const MutableTensor& x, std::initializer_list<Index> place, Index count,
           const double* values) {
  const Index first = offset(x.strides, place);
  for (Index i = 0; x && i < count; ++i) write_scalar(x.type, x.data, first + i, values[i]);
}

Matrix hermitian_part(const Matrix& x) { return (x + x.adjoint()) / 2; }

double dot(const Matrix& x, const Matrix& y) { return (x.adjoint() * y).trace().real(); }

// One slot of one sequence.
struct Chain {
  Index b;
  Index g;
  Index n;
  bool hermitian;

  [[nodiscard]] Matrix matrix(const Tensor& x, std::initializer_list<Index> place) const {
    Matrix m = Matrix::Zero(n, n);
    if (x) read(x, place, 2 * n * n, reinterpret_cast<double*>(m.data()));
    return m;
  }
  [[nodiscard]] Matrix at(const Tensor& x, Index t) const { return matrix(x, {b, t, g}); }
  [[nodiscard]] Matrix used(const Matrix& m) const { return hermitian ? hermitian_part(m) : m; }
  [[nodiscard]] Matrix start(const Tensor& carry) const {
    return carry ? used(matrix(carry, {b, g})) : Matrix(Matrix::Identity(n, n) / double(n));
  }
  [[nodiscard]] Controls controls(const Tensor& x, Index t) const {
    Controls z(count_controls(n));
    read(x, {b, t, g}, z.size(), z.data());
    return z;
  }

  void put(const MutableTensor& x, Index t, const Matrix& m) const {
    write(x, {b, t, g}, 2 * n * n, reinterpret_cast<const double*>(m.data()));
  }
  void put_carry(const MutableTensor& x, const Matrix& m) const {
    write(x, {b, g}, 2 * n * n, reinterpret_cast<const double*>(m.data()));
  }
  void put_controls(const MutableTensor& x, Index t, const Controls& z) const {
    write(x, {b, t, g}, z.size(), z.data());
  }
};

struct Channel {
  Channel(Controls controls, Index levels) : z(std::move(controls)), n(levels), v(n) {
    const Matrix identity = Matrix::Identity(n, n);
    keep = 1 / (1 + std::exp(-z[0]));
    replace = 1 / (1 + std::exp(z[0]));
    const Controls limited = z.array() / (1 + z.array().square() / 4).sqrt();
    Matrix h = Matrix::Zero(n, n);
    Index p = 1;
    for (Index j = 0; j < n - 1; ++j) h(j, j) = limited[p++];
    h(n - 1, n - 1) = -h.trace();
    for (Index j = 0; j < n; ++j) {
      for (Index k = j + 1; k < n; ++k, p += 2) {
        h(j, k) = {limited[p], limited[p + 1]};
        h(k, j) = std::conj(h(j, k));
      }
    }
    for (Index j = 0; j < n; ++j, p += 2) v[j] = {z[p], z[p + 1]};
    m = (identity + kI * h).inverse();
    u = 2 * m - identity;
    norm = v.squaredNorm() + double(n) * kPurityFloor;
    s = (v * v.adjoint() + kPurityFloor * identity) / norm;
    a = std::sqrt(keep) * u;
    c = replace * s;
  }

  [[nodiscard]] Controls backward(const Matrix& grad_a, const Matrix& grad_c) const {
    const double r = std::sqrt(keep);
    const double overlap = dot(grad_c, s);
    const Matrix e = 2.0 * kI * r * m.adjoint() * grad_a * m.adjoint();
    Controls grad(z.size());
    grad[0] = replace * (r * dot(grad_a, u) / 2 - keep * overlap);
    Index p = 1;
    for (Index j = 0; j < n - 1; ++j) grad[p++] = e(j, j).real() - e(n - 1, n - 1).real();
    for (Index j = 0; j < n; ++j) {
      for (Index k = j + 1; k < n; ++k) {
        grad[p++] = e(j, k).real() + e(k, j).real();
        grad[p++] = e(j, k).imag() - e(k, j).imag();
      }
    }
    for (Index i = 1; i < p; ++i) grad[i] *= std::pow(1 + z[i] * z[i] / 4, -1.5);
    const Ket grad_v = 2 * replace / norm * (hermitian_part(grad_c) * v - overlap * v);
    for (const Complex entry : grad_v) {
      grad[p++] = entry.real();
      grad[p++] = entry.imag();
    }
    return grad;
  }

  Controls z;
  Index n;
  Ket v;
  double keep, replace, norm;
  Matrix m, u, s, a, c;
};

template <typename Body>
void for_each_chain(const Sizes& sizes, bool hermitian, const Threads& threads, const Body& body) {
  threads.for_each(sizes.batch * sizes.slots, [&](Index i, int) {
    body(Chain{i / sizes.slots, i % sizes.slots, sizes.levels, hermitian});
  });
}

// step(t) gives the pair (A, C).
template <typename Forward, typename Step>
void forward(const Forward& x, const Chain& chain, Index steps, const Step& step) {
  Matrix state = chain.start(x.carry);
  for (Index t = 0; t < steps; ++t) {
    const auto [a, c] = step(t);
    state = chain.used(a * state * a.adjoint() + c);
    chain.put(x.states, t, state);
  }
  chain.put_carry(x.carry_out, state);
}

// a_at(t) gives A, and take(t, grad_a, grad_c) receives the step's gradients.
template <typename Backward, typename Step, typename Take>
void backward(const Backward& x, const Chain& chain, Index steps, const Step& a_at,
              const Take& take) {
  Matrix z = chain.used(chain.matrix(x.grad_carry_out, {chain.b, chain.g}));
  for (Index t = steps - 1; t >= 0; --t) {
    const Matrix a = a_at(t);
    const Matrix before = t > 0 ? chain.at(x.states, t - 1) : chain.start(x.carry);
    const Matrix lambda = chain.used(chain.at(x.grad_states, t) + z);
    take(t, lambda * a * before.adjoint() + lambda.adjoint() * a * before, lambda);
    z = chain.used(a.adjoint() * lambda * a);
  }
  chain.put_carry(x.grad_carry, z);
}

using Table = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Table read_weight(const Tensor& weight) {
  Table table(weight.shape[0], weight.shape[1]);
  for (Index i = 0; i < table.rows(); ++i) read(weight, {i}, table.cols(), table.row(i).data());
  return table;
}

// One row for each step of each sequence.
Table read_steps(const Tensor& x, Index columns) {
  Table table(x.shape[0] * x.shape[1], columns);
  for (Index i = 0; i < table.rows(); ++i) {
    read(x, {i / x.shape[1], i % x.shape[1]}, columns, table.row(i).data());
  }
  return table;
}

void write_table(const MutableTensor& x, const Table& table) {
  write(x, {}, table.size(), table.data());
}

class ReferenceBackend final : public Backend {
  void scan(const Scan& x, const Sizes& sizes, const Threads& threads) const override {
    for_each_chain(sizes, x.hermitian, threads, [&](const Chain& chain) {
      forward(x, chain, sizes.steps,
              [&](Index t) { return std::pair(chain.at(x.a, t), chain.at(x.c, t)); });
    });
  }

  void scan_backward(const ScanBackward& x, const Sizes& sizes,
                     const Threads& threads) const override {
    for_each_chain(sizes, x.hermitian, threads, [&](const Chain& chain) {
      backward(
          x, chain, sizes.steps, [&](Index t) { return chain.at(x.a, t); },
          [&](Index t, const Matrix& grad_a, const Matrix& grad_c) {
            chain.put(x.grad_a, t, grad_a);
            chain.put(x.grad_c, t, grad_c);
          });
    });
  }

  void project(const Project& x, const Sizes&, const Threads&) const override {
    const Table weight = read_weight(x.weight);
    Eigen::RowVectorXd bias = Eigen::RowVectorXd::Zero(weight.rows());
    if (x.bias) read(x.bias, {}, bias.size(), bias.data());
    write_table(x.controls,
                (read_steps(x.features, weight.cols()) * weight.transpose()).rowwise() + bias);
  }

  void project_backward(const ProjectBackward& x, const Sizes&, const Threads&) const override {
    const Table weight = read_weight(x.weight);
    const Table grad = read_steps(x.grad_controls, weight.rows());
    if (x.grad_features) write_table(x.grad_features, grad * weight);
    if (x.grad_weight) {
      write_table(x.grad_weight, grad.transpose() * read_steps(x.features, weight.cols()));
    }
    // colwise() would offset a null pointer where there are no steps.
    write_table(x.grad_bias, Eigen::RowVectorXd::Ones(grad.rows()) * grad);
  }

  void controlled_scan(const ControlledScan& x, const Sizes& sizes,
                       const Threads& threads) const override {
    for_each_chain(sizes, true, threads, [&](const Chain& chain) {
      forward(x, chain, sizes.steps, [&](Index t) {
        const Channel channel(chain.controls(x.controls, t), chain.n);
        return std::pair(channel.a, channel.c);
      });
    });
  }

  void controlled_scan_backward(const ControlledScanBackward& x, const Sizes& sizes,
                                const Threads& threads) const override {
    for_each_chain(sizes, true, threads, [&](const Chain& chain) {
      const auto channel = [&](Index t) { return Channel(chain.controls(x.controls, t), chain.n); };
      backward(
          x, chain, sizes.steps, [&](Index t) { return channel(t).a; },
          [&](Index t, const Matrix& grad_a, const Matrix& grad_c) {
            chain.put_controls(x.grad_controls, t, channel(t).backward(grad_a, grad_c));
          });
    });
  }

  void controller(const Controller& x, const Sizes& sizes, const Threads& threads) const override {
    for_each_chain(sizes, false, threads, [&](const Chain& chain) {
      for (Index t = 0; t < sizes.steps; ++t) {
        const Channel channel(chain.controls(x.controls, t), chain.n);
        chain.put(x.a, t, channel.a);
        chain.put(x.c, t, channel.c);
      }
    });
  }

  void controller_backward(const ControllerBackward& x, const Sizes& sizes,
                           const Threads& threads) const override {
    for_each_chain(sizes, false, threads, [&](const Chain& chain) {
      for (Index t = 0; t < sizes.steps; ++t) {
        const Channel channel(chain.controls(x.controls, t), chain.n);
        chain.put_controls(x.grad_controls, t,
                           channel.backward(chain.at(x.grad_a, t), chain.at(x.grad_c, t)));
      }
    });
  }
};

}  // namespace

const Backend& reference_backend() {
  static constexpr ReferenceBackend kBackend;
  return kBackend;
}

}  // namespace assay::density
