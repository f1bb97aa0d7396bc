#pragma once

#include "density/cuda/matrix.h"

namespace assay::density::cuda {

// One step's controls, and the A and C that they stand for. The formulas are in docs/density.md.
template <int kN>
class Channel {
 public:
  static constexpr int kControls = kN * (kN + 2);

  ASSAY_ANYWHERE Channel(const View& controls, Index offset, float purity_floor)
      : controls_(controls), offset_(offset) {
    keep_ = 1 / (1 + expf(-control(0)));
    replace_ = 1 / (1 + expf(control(0)));
    // Dividing v by its largest part keeps its square from overflowing.
    float largest = 1;
    ASSAY_UNROLL for (int p = kN * kN; p < kControls; ++p) largest =
        fmaxf(largest, fabsf(control(p)));
    shrink_ = 1 / largest;
    floor_ = purity_floor * shrink_ * shrink_;
    float norm = kN * floor_;
    ASSAY_UNROLL for (int j = 0; j < kN; ++j) {
      v_[j] = shrink_ * Complex{control(kN * kN + 2 * j), control(kN * kN + 2 * j + 1)};
      norm += gpu::norm(v_[j]);
    }
    inverse_norm_ = 1 / norm;
    invert();
  }

  [[nodiscard]] ASSAY_ANYWHERE Matrix<kN> a() const {
    return Matrix<kN>::of([&](int i, int j) { return sqrtf(keep_) * u(i, j); });
  }

  [[nodiscard]] ASSAY_ANYWHERE Matrix<kN> c() const {
    return Matrix<kN>::of([&](int i, int j) { return replace_ * s(i, j); });
  }

  ASSAY_ANYWHERE void backward(const Matrix<kN>& grad_a, const Matrix<kN>& grad_c, const View& grad,
                               Index offset) const {
    const float root = sqrtf(keep_);
    float along_u = 0;
    float along_s = 0;
    ASSAY_UNROLL for (int i = 0; i < kN; ++i) {
      ASSAY_UNROLL for (int j = 0; j < kN; ++j) {
        along_u += (conj(grad_a.at[i][j]) * u(i, j)).real;
        along_s += (conj(grad_c.at[i][j]) * s(i, j)).real;
      }
    }
    grad.set_number(offset, replace_ * (root * along_u / 2 - keep_ * along_s));
    ASSAY_UNROLL for (int j = 0; j < kN; ++j) {
      Complex sum = -along_s * v_[j];
      ASSAY_UNROLL for (int k = 0; k < kN; ++k) sum =
          sum + 0.5F * (grad_c.at[j][k] + conj(grad_c.at[k][j])) * v_[k];
      sum = 2 * replace_ * inverse_norm_ * shrink_ * sum;
      grad.set_number(offset + kN * kN + 2 * j, sum.real);
      grad.set_number(offset + kN * kN + 2 * j + 1, sum.imag);
    }

    // E is 2i root times this.
    const Matrix<kN> e = m_.adjoint() * grad_a * m_.adjoint();
    const auto put = [&](int p, float value) {
      const float gain = limiter(control(p));
      grad.set_number(offset + p, 2 * root * value * gain * gain * gain);
    };
    ASSAY_UNROLL for (int j = 0; j < kN - 1; ++j) {
      put(1 + j, e.at[kN - 1][kN - 1].imag - e.at[j][j].imag);
      ASSAY_UNROLL for (int k = j + 1; k < kN; ++k) {
        put(pair(j, k), -e.at[j][k].imag - e.at[k][j].imag);
        put(pair(j, k) + 1, e.at[j][k].real - e.at[k][j].real);
      }
    }
  }

 private:
  static constexpr float kSaturated = 1e9F;

  // The place of the real part of H's entry above the diagonal.
  static ASSAY_ANYWHERE int pair(int j, int k) {
    return kN + j * (2 * kN - j - 1) + 2 * (k - j - 1);
  }

  static ASSAY_ANYWHERE float saturate(float z) {
    return fabsf(z) > kSaturated ? copysignf(kSaturated, z) : z;
  }
  static ASSAY_ANYWHERE float limiter(float z) {
    return 1 / sqrtf(1 + saturate(z) * saturate(z) / 4);
  }

  [[nodiscard]] ASSAY_ANYWHERE float control(int p) const { return controls_.number(offset_ + p); }
  [[nodiscard]] ASSAY_ANYWHERE float limited(int p) const {
    return saturate(control(p)) * limiter(control(p));
  }
  [[nodiscard]] ASSAY_ANYWHERE Complex u(int i, int j) const {
    return 2 * m_.at[i][j] - Complex{i == j ? 1.0F : 0, 0};
  }
  [[nodiscard]] ASSAY_ANYWHERE Complex s(int i, int j) const {
    return inverse_norm_ * (i == j ? Complex{gpu::norm(v_[i]) + floor_, 0} : v_[i] * conj(v_[j]));
  }

  // M = (I + iH)⁻¹. Every pivot has a real part of one or more, so none need be chosen.
  ASSAY_ANYWHERE void invert() {
    float trace = 0;
    ASSAY_UNROLL for (int j = 0; j < kN - 1; ++j) {
      m_.at[j][j] = {1, limited(1 + j)};
      trace += m_.at[j][j].imag;
      ASSAY_UNROLL for (int k = j + 1; k < kN; ++k) {
        const Complex h{limited(pair(j, k)), limited(pair(j, k) + 1)};
        m_.at[j][k] = {-h.imag, h.real};
        m_.at[k][j] = {h.imag, h.real};
      }
    }
    m_.at[kN - 1][kN - 1] = {1, -trace};
    ASSAY_UNROLL for (int p = 0; p < kN; ++p) {
      const Complex inverse = 1 / gpu::norm(m_.at[p][p]) * conj(m_.at[p][p]);
      m_.at[p][p] = {1, 0};
      ASSAY_UNROLL for (int j = 0; j < kN; ++j) m_.at[p][j] = m_.at[p][j] * inverse;
      ASSAY_UNROLL for (int i = 0; i < kN; ++i) {
        if (i == p) continue;
        const Complex factor = m_.at[i][p];
        m_.at[i][p] = {};
        ASSAY_UNROLL for (int j = 0; j < kN; ++j) m_.at[i][j] = m_.at[i][j] - factor * m_.at[p][j];
      }
    }
  }

  const View& controls_;
  Index offset_;
  float keep_;
  float replace_;
  float shrink_;
  float floor_;
  float inverse_norm_;
  Complex v_[kN];
  Matrix<kN> m_;
};

}  // namespace assay::density::cuda
