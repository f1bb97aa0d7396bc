#pragma once

#include "gpu/view.h"

namespace assay::density::cuda {

using gpu::Complex;
using gpu::View;

template <int kN>
struct Matrix {
  static constexpr int kFloats = 2 * kN * kN;

  Complex at[kN][kN];

  template <typename Entry>
  static ASSAY_ANYWHERE Matrix of(const Entry& entry) {
    Matrix m;
    ASSAY_UNROLL for (int i = 0; i < kN; ++i) {
      ASSAY_UNROLL for (int j = 0; j < kN; ++j) m.at[i][j] = entry(i, j);
    }
    return m;
  }

  static ASSAY_ANYWHERE Matrix diagonal(float value) {
    return of([&](int i, int j) { return Complex{i == j ? value : 0, 0}; });
  }

  static ASSAY_ANYWHERE Matrix load(const View& x, Index offset) {
    const float* values = static_cast<const float*>(x.data) + offset;
    return of([&](int i, int j) {
      return Complex{values[2 * (i * kN + j)], values[2 * (i * kN + j) + 1]};
    });
  }

  ASSAY_ANYWHERE void store(const View& x, Index offset) const {
    float* values = static_cast<float*>(x.data) + offset;
    ASSAY_UNROLL for (int i = 0; i < kN * kN; ++i) {
      values[2 * i] = at[i / kN][i % kN].real;
      values[2 * i + 1] = at[i / kN][i % kN].imag;
    }
  }

  [[nodiscard]] ASSAY_ANYWHERE Matrix adjoint() const {
    return of([&](int i, int j) { return conj(at[j][i]); });
  }

  [[nodiscard]] ASSAY_ANYWHERE Matrix hermitian_part() const {
    return of([&](int i, int j) { return 0.5F * (at[i][j] + conj(at[j][i])); });
  }

  ASSAY_ANYWHERE Matrix operator+(const Matrix& other) const {
    return of([&](int i, int j) { return at[i][j] + other.at[i][j]; });
  }

  ASSAY_ANYWHERE Matrix operator*(const Matrix& other) const {
    return of([&](int i, int j) {
      Complex sum{};
      ASSAY_UNROLL for (int k = 0; k < kN; ++k) sum = multiply_add(at[i][k], other.at[k][j], sum);
      return sum;
    });
  }
};

template <int kN>
struct Row {
  Complex at[kN];

  ASSAY_ANYWHERE Row operator+(Row other) const {
    ASSAY_UNROLL for (int j = 0; j < kN; ++j) other.at[j] = at[j] + other.at[j];
    return other;
  }
};

// Of the matrix, or of its Hermitian part.
template <int kN>
ASSAY_ANYWHERE Row<kN> row_of(const Matrix<kN>& m, int row, bool hermitian = false) {
  Row<kN> result;
  ASSAY_UNROLL for (int j = 0; j < kN; ++j) {
    result.at[j] = hermitian ? 0.5F * (m.at[row][j] + conj(m.at[j][row])) : m.at[row][j];
  }
  return result;
}

template <int kN>
ASSAY_ANYWHERE void store_row(const Row<kN>& row, Complex* out) {
  ASSAY_UNROLL for (int j = 0; j < kN; ++j) out[j] = row.at[j];
}

// One row of A X A†, or with kAdjoint that of A† X A.
template <bool kAdjoint, int kN>
ASSAY_ANYWHERE Row<kN> sandwich_row(const Matrix<kN>& a, const Matrix<kN>& x, int row) {
  const auto left = [&](int i, int j) { return kAdjoint ? conj(a.at[j][i]) : a.at[i][j]; };
  Complex half[kN] = {};
  ASSAY_UNROLL for (int k = 0; k < kN; ++k) {
    ASSAY_UNROLL for (int j = 0; j < kN; ++j) half[j] =
        multiply_add(left(row, k), x.at[k][j], half[j]);
  }
  Row<kN> whole{};
  ASSAY_UNROLL for (int j = 0; j < kN; ++j) {
    ASSAY_UNROLL for (int k = 0; k < kN; ++k) whole.at[j] =
        multiply_add(half[k], conj(left(j, k)), whole.at[j]);
  }
  return whole;
}

}  // namespace assay::density::cuda
