// For comparing the broad search with Optuna. It reads one coordinate's `history` and `scores`, and
// some `points`, as JSON. It prints the log densities there of the good trials, and then the
// rest's.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <iostream>

#include "ssb/fit/tpe.h"

int main() try {
  const auto given = nlohmann::json::parse(std::cin);
  assay::ssb::Tpe sampler(1, 0, assay::ssb::cpu::log_densities);
  for (std::size_t i = 0; i < given.at("history").size(); ++i)
    sampler.record({given["history"][i].get<double>()}, given.at("scores").at(i));
  const std::vector<double> points = given.at("points");
  assay::Image<double> twice({2, std::ssize(points)});
  std::ranges::copy(points, std::ranges::copy(points, twice.values.begin()).out);
  std::cout << nlohmann::json(assay::ssb::cpu::log_densities(sampler.mixtures(), twice).values);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
