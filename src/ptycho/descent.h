#pragma once

#include "ptycho/model.h"

// One step downhill, from the gradient of one batch.
namespace assay::ptycho {

// Each weighs against the data at a typical pixel, which count as 1.
struct Penalties {
  double roughness = 0;  // differences between neighbouring pixels
  double amplitude = 0;  // the log amplitude
  double layers = 0;     // how far a slice differs from its share of the whole
};

// What the steps remember.
struct Momentum {
  Specimen specimen;
  Image<float> light;  // a running mean
  Numbers numbers{};
  Numbers squares{};
  std::vector<std::vector<Complex>> modes;
  std::vector<double> mode_squares;
};

// How far the steps go.
struct Pace {
  double rate = 1;
  bool searching = false;  // whether the thickness and the defocus may still be far off
  // Adam's steps are as long for noise as for signal, so the numbers' are cut by this.
  double confidence = 1;
};

// The light bounds the loss's curvature at each pixel, so one rate suits scans of any dose.
void step_specimen(Context& context, const Evaluation& found, const Penalties& penalties,
                   double thickness, Pace pace, Momentum& momentum, Specimen& specimen);

// Adam's steps, sized so that each number changes the wave by a like amount. `radius` is the
// area's.
void step_numbers(const Numbers& slopes, const Freedom& free, double radius, Pace pace,
                  Momentum& momentum, Numbers& numbers);

void step_modes(const std::vector<std::vector<Complex>>& slopes, Pace pace, Momentum& momentum,
                std::vector<std::vector<Complex>>& modes);

void step_background(const Evaluation& found, const Model& model, const Image<float>& mean,
                     Pace pace, Image<float>& background);

// For each penalty, how fast the loss of `found` would fall if it were raised.
Penalties gain_of_raising(const Evaluation& found, const Specimen& specimen);

}  // namespace assay::ptycho
