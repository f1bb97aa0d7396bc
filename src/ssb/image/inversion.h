#pragma once

#include "ssb/image/methods.h"

// The methods that work through the frequencies one at a time.
namespace assay::ssb {

// The sum over pixels of |Gamma|^2, over that of the aperture's square.
Image<double> transfer_power(const Imaging& job);

// Turns the sums with Weight::overlap, and with Weight::absorption unless that is empty, into the
// spectra of i times the phase and of the log amplitude. Aliases are solved for together.
void solve_aliases(const Imaging& job, double damping, FineSpectrum& phase,
                   FineSpectrum& absorption);

// The most of G that `deconvolve` holds at once.
Index gathered_bytes(const Context& context);

// The object's spectrum, but for its origin, by Wigner distribution deconvolution.
FineSpectrum deconvolve(const Imaging& job, double damping);

}  // namespace assay::ssb
