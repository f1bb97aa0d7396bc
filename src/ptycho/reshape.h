#pragma once

#include "ptycho/model.h"

// Changes to what an estimate is made of, which keep its patterns as nearly as they can.
namespace assay::ptycho {

// What a specimen must be for every window of an area to fit, and its `origin`.
std::pair<Shape, Pair> specimen_for(const Setup& setup, const Estimate& estimate, const Area& area);

// Moves the specimen to the pixels of this window, over this area. What is new of it is empty.
// Free modes do not survive a change of the oversampling. The specimen is stretched by `stretch`,
// as `rescale` needs.
void regrid(Context& context, const Setup& setup, const Area& area, Index side, Index oversampling,
            double stretch, Estimate& estimate);

// Stretches the scan, and with it every displacement that a ray gets from the focus or the depth.
void rescale(double stretch, const Freedom& free, Estimate& estimate);

// Spreads the specimen evenly over this many slices, and drops its layers.
void reslice(Index slices, Estimate& estimate);

// Lets each slice differ from the rest, and adds empty ones before and after.
void add_layers(Index before, Index after, Estimate& estimate);

// Each slice's part in the fine detail of the phase. They add up to 1.
std::vector<double> depth_profile(const Specimen& specimen);

// Frees the probe, and adds weak modes such as a wide source and a spread of focus would make.
void add_modes(const Pupil& pupil, Index count, Estimate& estimate);

// Makes the modes orthogonal, with the strongest first. No pattern changes.
void sort_modes(Estimate& estimate);

}  // namespace assay::ptycho
