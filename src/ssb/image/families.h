#pragma once

#include <vector>

#include "ssb/fit/frequencies.h"
#include "ssb/image/methods.h"

namespace assay::ssb {

// The frequencies of the fine grid, within the passband, that fold onto one of the scan's.
struct Family {
  struct Member {
    Frequency bins;  // on the fine grid
    Index fold;      // which copy of the scan's spectrum it lies in
    Index place;     // in the fine spectrum
    Index mirror;    // likewise, of its negative
  };

  Frequency base;
  std::vector<Member> members;
  std::vector<Vector2> frequencies;

  [[nodiscard]] Index size() const { return std::ssize(members); }
};

// One of each pair of families that mirror each other. The origin's is left out, and so are the
// fine grid's Nyquist axes, which have no definite sign.
class Families {
 public:
  explicit Families(const Imaging& job);

  // The bases have these many columns, from 0.
  [[nodiscard]] Index columns() const { return scan_.columns / 2 + 1; }
  // The first and the last row of a column's bases.
  [[nodiscard]] std::array<Index, 2> rows(Index column) const;

  // The offsets from a base to its members, of which some may lie outside the passband.
  [[nodiscard]] const std::vector<Frequency>& folds() const { return folds_; }

  void find(const Frequency& base, Family& family) const;

 private:
  const Geometry& geometry_;
  Shape scan_;
  Shape fine_;
  std::vector<Frequency> folds_;
};

// The transfer of families, as shares of the empty disk's intensity. It varies smoothly, so on a
// large scan it is interpolated from every few bases.
class FamilyTransfers {
 public:
  FamilyTransfers(const Imaging& job, const Families& families, Absorption absorption);

  void find(const Family& family, Transfer& transfer) const;

  // Of these frequencies alone, and never interpolated.
  void find_exactly(std::span<const Vector2> frequencies, Transfer& transfer) const;

 private:
  void tabulate(const Families& families);
  [[nodiscard]] Index sides() const { return absorption_ == Absorption::fitted ? 2 : 1; }

  const Imaging& job_;
  Absorption absorption_;
  std::unique_ptr<OverlapKernels> kernels_;
  double level_;
  Index folds_;
  Index stride_ = 1;
  Index first_row_ = 0;
  Image<Transfer> nodes_;
};

}  // namespace assay::ssb
