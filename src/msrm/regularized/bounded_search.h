#pragma once

#include <Eigen/Core>

#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

// L-BFGS-B 3.0 is Fortran and ships no header. The last two arguments are the strings' lengths.
extern "C" void setulb_(const int* n, const int* m, double* x, const double* lower,
                        const double* upper, const int* bound_kinds, double* f, double* g,
                        const double* factr, const double* pgtol, double* wa, int* iwa, char* task,
                        const int* iprint, char* csave, int* lsave, int* isave, double* dsave,
                        std::size_t task_length, std::size_t csave_length);

namespace assay::msrm::regularized {

// L-BFGS-B, driven by its caller.
class BoundedSearch {
 public:
  struct Options {
    int history;
    double relative_gain = 0;  // it stops when a step gains less than this
    double projected_gradient = 0;
  };

  enum class Request {
    evaluate,  // set `value` and `gradient` for `point`
    review,    // `point` is a new iterate
    stop
  };

  // A coordinate has two finite bounds, or none.
  BoundedSearch(Eigen::VectorXd start, Eigen::VectorXd lower, Eigen::VectorXd upper,
                Options options)
      : point(std::move(start)),
        gradient(Eigen::VectorXd::Zero(point.size())),
        lower_(std::move(lower)),
        upper_(std::move(upper)),
        options_(options),
        work_((2 * options.history + 5) * point.size() +
              (11 * options.history + 8) * options.history),
        integer_work_(3 * point.size()) {
    constexpr int kBoth = 2;
    for (const double bound : lower_) bound_kinds_.push_back(std::isfinite(bound) ? kBoth : 0);
    task_.resize(kTextLength, ' ');
  }

  Request next() {
    constexpr int kSilent = -1;
    const int size = static_cast<int>(point.size());
    const double roundings = options_.relative_gain / std::numeric_limits<double>::epsilon();
    setulb_(&size, &options_.history, point.data(), lower_.data(), upper_.data(),
            bound_kinds_.data(), &value, gradient.data(), &roundings, &options_.projected_gradient,
            work_.data(), integer_work_.data(), task_.data(), &kSilent, csave_.data(),
            lsave_.data(), isave_.data(), dsave_.data(), kTextLength, kTextLength);
    if (task_.starts_with("FG")) return Request::evaluate;
    return task_.starts_with("NEW_X") ? Request::review : Request::stop;
  }

  [[nodiscard]] bool converged() const { return task_.starts_with("CONV"); }

  Eigen::VectorXd point;
  double value = 0;
  Eigen::VectorXd gradient;

 private:
  static constexpr std::size_t kTextLength = 60;

  Eigen::VectorXd lower_;
  Eigen::VectorXd upper_;
  Options options_;
  std::vector<int> bound_kinds_;
  std::vector<double> work_;
  std::vector<int> integer_work_;
  std::string task_ = "START";
  std::array<char, kTextLength> csave_{};
  std::array<int, 4> lsave_{};
  std::array<int, 44> isave_{};
  std::array<double, 29> dsave_{};
};

}  // namespace assay::msrm::regularized
