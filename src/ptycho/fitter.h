#pragma once

#include <functional>
#include <optional>

#include "ptycho/patterns.h"
#include "ptycho/track.h"

namespace assay::ptycho {

// Runs the model on the scan's patterns. If `poll` throws, a track is left as it was.
class Fitter {
 public:
  Fitter(const Setup& setup, Context& context, std::function<void()> poll);

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] const Area& area(const Track& track) const {
    return setup_.raster.area(track.part);
  }
  const Model& model(const Estimate& estimate);

  // Refuses a track that cannot be fitted beside `other_bytes`, with a specimen of this shape.
  // Returns what is then left for patterns.
  [[nodiscard]] Index require_room(const Estimate& estimate, Shape specimen,
                                   Index other_bytes) const;
  void hold_patterns(const Track& track, Index other_bytes);

  // Gives back the patterns and the working memory. Later calls take them again.
  void release();

  // Does the next small part of a pass, and returns whether that ended it. A pass that makes the
  // held-out patterns much worse is taken back, and the rate is lowered.
  bool advance(Track& track);

  // What these two return lasts until the next call.
  const Evaluation& evaluate(const Estimate& estimate, std::span<const Index> frames,
                             Wanted wanted);
  [[nodiscard]] const Slopes& slopes() const { return slopes_; }

  Image<float> counts(const Estimate& estimate, Index frame);
  Score score(const Track& track, bool with_gradient);

  // Slices times modes times pixels, summed over the patterns so far.
  [[nodiscard]] double work() const { return work_; }

 private:
  bool step(Track& track);
  void move_positions(Track& track);
  void finish_pass(Track& track, Score reached);

  const Setup& setup_;
  Context& context_;
  std::function<void()> poll_;
  Patterns patterns_;
  std::unique_ptr<Backend> backend_;
  std::optional<Model> model_;
  Evaluation found_;
  Slopes slopes_;
  double work_ = 0;
};

// Of one pattern, as Fitter::work counts it.
double work_of(const Estimate& estimate);

Index bytes_of(const Track& track);

}  // namespace assay::ptycho
