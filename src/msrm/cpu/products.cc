#include "msrm/cpu/products.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "msrm/cpu/products.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "msrm/cpu/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::msrm::cpu::HWY_NAMESPACE {
namespace {

constexpr Index kDepth = 32;

void add_products(double scale, Columns<const double> a, Strided b, Columns<double> c, Index rows,
                  Index columns, Index depth, bool lower) {
  // Each entry of a wide `a` is then used once, so reading it is all the work.
  if (!lower && columns <= kTileColumns && depth > kDepth) {
    for (Index l = 0; l < depth && columns > 0; l += kAhead)
      add_strip<true>(scale, a.at(0, l), b.at(l, 0), c, c, rows, columns,
                      std::min(kAhead, depth - l));
    return;
  }
  for (Index l = 0; l < depth; l += kDepth) {
    for (Index j = 0; j < columns; j += kTileColumns) {
      const Index top = lower ? j : 0;
      add_strip(scale, a.at(top, l), b.at(l, j), c.at(top, j), c.at(top, j), rows - top,
                std::min(kTileColumns, columns - j), std::min(kDepth, depth - l));
    }
  }
}

void dot_products(Columns<const double> a, Columns<const double> b, Columns<double> c, Index rows,
                  Index columns, Index length) {
  for (Index i = 0; i < rows; i += kTileVectors) {
    for (Index j = 0; j < columns; j += kTileColumns) {
      dot_tile(a.at(0, i), b.at(0, j), c.at(i, j), std::min(kTileVectors, rows - i),
               std::min(kTileColumns, columns - j), length);
    }
  }
}

double residuals(Columns<const double> values, Columns<const double> design, Strided coefficients,
                 Columns<double> moments, Columns<double> errors, Index rows, Index features,
                 Index depth) {
  double squares = 0;
  for (Index j = 0; j < features; j += kTileColumns) {
    const Index count = std::min(kTileColumns, features - j);
    add_strip(-1, design, coefficients.at(0, j), values.at(0, j), errors, rows, count, depth);
    dot_products(design, errors, moments.at(0, j), depth, count, rows);
    squares += sum_of_squares(errors.data, rows * count);
  }
  return squares;
}

void scale_column(double* column, Index length, double scale) {
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  Index i = 0;
  for (; i + lanes <= length; i += lanes)
    hn::StoreU(hn::Mul(hn::LoadU(d, column + i), hn::Set(d, scale)), d, column + i);
  for (; i < length; ++i) column[i] *= scale;
}

bool factor(Columns<double> panel, Index rows, Index columns, double unit, double* excess) {
  // Takes the columns from `first` up to `j` out of `count` columns from `j` on.
  const auto eliminate = [&](Index first, Index j, Index count) {
    if (first == j) return;
    add_strip(-1, panel.at(j, first), {panel.at(j, first).data, panel.stride, 1}, panel.at(j, j),
              panel.at(j, j), rows - j, count, j - first);
  };
  for (Index j = 0; j < columns; ++j) {
    const Index block = j - j % kTileColumns;
    if (j == block) eliminate(0, j, std::min(kTileColumns, columns - j));
    eliminate(block, j, 1);
    double* column = panel.at(j, j).data;
    excess[j] = *column;
    if (!(unit + *column > 0)) return false;
    *column = std::sqrt(unit + *column);
    scale_column(column + 1, rows - j - 1, 1 / *column);
  }
  return true;
}

void divide(Columns<const double> lower, Columns<double> x, Index rows, Index columns) {
  // Takes the columns from `first` up to `end` out of `count` columns from `j` on.
  const auto eliminate = [&](Index first, Index end, Index j, Index count) {
    if (first == end) return;
    add_strip(-1, x.at(0, first), {lower.at(first, j).data, 1, lower.stride}, x.at(0, j),
              x.at(0, j), rows, count, end - first);
  };
  for (Index end = columns; end > 0; end -= kTileColumns) {
    const Index block = std::max<Index>(0, end - kTileColumns);
    eliminate(end, columns, block, end - block);
    for (Index j = end - 1; j >= block; --j) {
      eliminate(j + 1, end, j, 1);
      scale_column(x.at(0, j).data, rows, 1 / *lower.at(j, j).data);
    }
  }
}

}  // namespace
}  // namespace assay::msrm::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::msrm::cpu {
namespace {

HWY_EXPORT(add_products);
HWY_EXPORT(dot_products);
HWY_EXPORT(residuals);
HWY_EXPORT(factor);
HWY_EXPORT(divide);

Columns<const double> read(In matrix) { return {matrix.data(), matrix.outerStride()}; }
Columns<double> write(Out& matrix) { return {matrix.data(), matrix.outerStride()}; }
Strided plain(In matrix) { return {matrix.data(), 1, matrix.outerStride()}; }
Strided transposed(In matrix) { return {matrix.data(), matrix.outerStride(), 1}; }

}  // namespace

void add_product(double scale, In a, In b, Out c) {
  HWY_DYNAMIC_DISPATCH(add_products)
  (scale, read(a), plain(b), write(c), c.rows(), c.cols(), a.cols(), false);
}

void add_outer(double scale, In a, In b, Out c) {
  HWY_DYNAMIC_DISPATCH(add_products)
  (scale, read(a), transposed(b), write(c), c.rows(), c.cols(), a.cols(), false);
}

void add_lower_outer(double scale, In a, In b, Out c) {
  HWY_DYNAMIC_DISPATCH(add_products)
  (scale, read(a), transposed(b), write(c), c.rows(), c.cols(), a.cols(), true);
}

void inner_products(In a, In b, Out c) {
  HWY_DYNAMIC_DISPATCH(dot_products)(read(a), read(b), write(c), a.cols(), b.cols(), a.rows());
}

double residual_moments(In values, In design, In coefficients, Out moments) {
  MatrixXd errors(values.rows(), kTileColumns);
  return HWY_DYNAMIC_DISPATCH(residuals)(read(values), read(design), plain(coefficients),
                                         write(moments), {errors.data(), errors.rows()},
                                         values.rows(), values.cols(), design.cols());
}

bool factor_panel(Out panel, double unit, double* excess) {
  return HWY_DYNAMIC_DISPATCH(factor)(write(panel), panel.rows(), panel.cols(), unit, excess);
}

void divide_by_lower(In lower, Out rows) {
  HWY_DYNAMIC_DISPATCH(divide)(read(lower), write(rows), rows.rows(), rows.cols());
}

}  // namespace assay::msrm::cpu
#endif
