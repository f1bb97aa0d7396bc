#pragma once

#include <map>
#include <string>

#include "assay/ptycho/ptycho.h"
#include "ptycho/fitter.h"

namespace assay::ptycho {

// Where a run stands. Its future follows from this, the scan and the options alone.
struct Course {
  enum class Stage {
    contest,  // the rivals, on a small area with coarse pixels
    settle,   // the winner, on the patch
    trial,    // one change to it
    whole
  };

  double probe_width = 0;  // for the Detector
  Stage stage = Stage::contest;
  // The rivals that are left, with the likeliest first; or the estimate and any changed copy.
  std::vector<Track> tracks = {};
  Index turn = 0;          // the track that runs
  Index stage_passes = 0;  // that it has had in this stage
  int stalls = 0;          // passes in this stage that gained little
  std::size_t trial = 0;   // the next to be made
  double full_rate = 1;    // the highest that has worked
  std::vector<Estimate> starts = {};
  bool is_weak = false;         // whether the specimen was known to scatter once
  bool has_background = false;  // from the start
  bool may_thicken = false;
  bool resolved = false;
  bool decided = false;  // whether the contest has ruled out every other orientation

  // For the resolution: the phase of each half that is done, and the one that runs, if any.
  std::vector<Image<float>> halves = {};
  std::vector<Track> running_half = {};
  int half_stalls = 0;

  std::vector<double> misfits = {};
  std::map<std::string, double> trials = {};
  std::map<std::string, std::vector<double>> rivals = {};

  // The best so far.
  [[nodiscard]] const Track& leader() const;
  [[nodiscard]] bool converged() const;
};

// What the stages work with.
struct Workshop {
  Fitter& fitter;
  const Options& options;

  [[nodiscard]] bool holds(std::string_view what) const;
  [[nodiscard]] stem::Units units() const;

  // As regrid, once there is known to be room.
  void move(Track& track, Raster::Part part, Index side, Index oversampling,
            double stretch = 1) const;
};

// A first guess, by which fine detail of a twentieth of a radian weighs as much as the noise.
// The misfit stands for the counts that one electron makes.
Penalties first_penalties(const Workshop& shop, const Track& track);

// Of the widest of the rivals, with room for the specimen to turn out thicker.
double widest_probe(const stem::KnownScan& scan, const Start& start, const Options& options);

void open_contest(const Workshop& shop, const Start& start, Course& course);

// After a pass of each rival, drops those that cannot win. Returns whether the contest is over,
// which it is when the winner has settled, or with `until_decided` as soon as there is one.
bool judge_contest(const Workshop& shop, Course& course, bool until_decided = false);

// Makes a changed copy of the estimate for the next trial that applies, if any is left.
bool open_trial(const Workshop& shop, Course& course);

// After a pass of that copy. Returns nothing while it needs more, and then whether it was kept.
std::optional<bool> judge_trial(const Workshop& shop, Course& course);

// Decides what follows the pass that the running track has just ended.
void plan_next_pass(const Workshop& shop, Course& course);

// For a pass over a whole area: if it gained little, counts a stall and lowers a rate not given.
void slow_down(const Workshop& shop, Track& track, int& stalls);
inline constexpr int kStallsToConverge = 4;
inline constexpr int kMostAutomaticPasses = 60;

// The optics at the specimen's mid-depth, in axes that follow the fitted scan.
stem::Optics optics_of(const Workshop& shop, const Estimate& estimate);

std::vector<std::uint8_t> encode(const Course& course);
Course decode(std::span<const std::uint8_t> bytes);

// Throws InputError unless a decoded course fits this scan.
void check_sizes(Fitter& fitter, const Course& course);

}  // namespace assay::ptycho
