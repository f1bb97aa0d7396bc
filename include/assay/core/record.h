#pragma once

#include <map>
#include <string>
#include <vector>

#include "assay/core/array.h"
#include "assay/core/image.h"

namespace assay {

// A finished reconstruction in the form that an engine hands to `io` for saving.
struct PhaseRecord {
  Image<float> phase;
  double pixel_size_A = 0;
  Image<float> mean_pattern;
  std::string json;  // one object: what was found, and enough to repeat the run
  std::map<std::string, Image<float>> images = {};
  std::map<std::string, std::map<std::string, std::vector<double>>> tables = {};  // by column
  double pixel_height_A = 0;  // if it differs from the size
  Arrays arrays = {};         // of one or three dimensions, from a multislice reconstruction
  std::string quantity = "Phase (rad)";  // for the colour bar

  // The phase, the mean pattern or one of `images`.
  Image<float>& image(const std::string& name) {
    return name == "phase" ? phase : name == "mean_pattern" ? mean_pattern : images[name];
  }
};

}  // namespace assay
