#pragma once

namespace assay::msrm {

// Moré and Thuente's (1994) search for a step that meets the strong Wolfe conditions.
class WolfeStep {
 public:
  struct Sample {
    double step;
    double value;
    double slope;
  };

  // `origin` is at step 0, with a falling slope.
  WolfeStep(Sample origin, double first, double longest);

  [[nodiscard]] double step() const { return step_; }

  // Takes the function at `step()`. True if the search ends there; otherwise the step moves on.
  bool accepts(double value, double slope);

 private:
  double interpolate(const Sample& best, const Sample& other, const Sample& trial);

  Sample origin_;
  Sample best_;
  Sample other_;  // the far end of the bracket
  double step_;
  double longest_;
  double least_ = 0;  // the next step's range
  double most_;
  double width_;
  double earlier_width_;
  bool bracketed_ = false;
  bool has_turned_ = false;
};

}  // namespace assay::msrm
