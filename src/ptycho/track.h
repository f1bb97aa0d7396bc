#pragma once

#include "ptycho/descent.h"

namespace assay::ptycho {

// How well an estimate predicts the patterns that are held out.
struct Score {
  std::vector<double> losses;  // of each
  double flat_loss = 0;        // their mean, with the mean pattern as the model
  double misfit = 0;           // Pearson's statistic, over what counting noise would give
  bool is_stale = true;        // whether the estimate has been changed since

  [[nodiscard]] double loss() const;

  // What a change of the loss is measured against: the loss, or what the model has gained if noise
  // makes that less.
  [[nodiscard]] double scale() const;

  [[nodiscard]] double gain_over(const Score& other) const {
    return (other.loss() - loss()) / scale();
  }

  // Whether that gain stands out from how it varies between the patterns.
  [[nodiscard]] bool surely_beats(const Score& other) const;
};

// An estimate on its way, with all that its next step depends on.
struct Track {
  Estimate estimate;
  Raster::Part part = Raster::Part::small;
  Index rival = 0;     // which start it came from
  Freedom free{};      // free modes move with the defocus, and shifts with the affine map
  bool fills = false;  // whether the area has just grown, so that only the specimen moves
  Penalties penalties;
  Pace pace;

  Index passes = 0;
  Score score = {};
  double gain = 0;       // of the last pass; NaN if it was taken back
  Penalties pulls = {};  // as gain_of_raising gave them after it

  Momentum momentum = {};
  Index batch = 0;                     // the next of this pass
  Estimate before = {};                // this pass
  std::vector<Pair> by_position = {};  // of every frame, if lines or positions move

  // Its loss, with a handicap for overruling the calibration that was given.
  [[nodiscard]] double standing() const {
    return score.loss() * (estimate.is_rescaled() ? 1.25 : 1);
  }

  // To be called when the estimate has been made of something else.
  void forget() {
    score = {};
    momentum.light = {};
    momentum.modes.clear();
  }

  void set_slices(Index slices);
};

}  // namespace assay::ptycho
