#pragma once

#include "ssb/backend.h"
#include "ssb/cpu/spectrum.h"

namespace assay::ssb::cpu {

Image<std::complex<double>> corrected_sum(Context& context, const Spectrum& spectrum,
                                          const Geometry& geometry, const Model& model,
                                          Index factor, std::span<const Index> pixels,
                                          Weight weight);

PhaseMoments phase_moments(Context& context, const Spectrum& spectrum, const Geometry& geometry,
                           const Model& model, Index factor);

// The fine frequencies that are summed. The corrected spectrum has C(-q) = ±conj C(q), so these are
// just the lines that alias onto the stored half spectrum.
struct FineLines {
  FineLines(const Geometry& geometry, Index factor);

  // The sums are made in axes that are turned so that each line runs along the first.
  double turn;
  double step;     // along a line
  Vector2 across;  // from one line to the next

  struct Entry {
    Index column;  // of the stored spectrum
    Index fine;    // the signed column frequency
  };
  std::vector<Entry> entries;  // in order of `column`
  Index reach;                 // the largest row frequency, either way
  Index origin;                // where row frequency 0 lies in a line of sums
  Index width;                 // of a line's real parts; the imaginary ones follow
};

}  // namespace assay::ssb::cpu
