// May a division by three become a multiplication? That depends on the gate.

#include <assay/qualify/compare.h>

#include <algorithm>
#include <iostream>
#include <numeric>

int main(int argc, char** argv) try {
  namespace qualify = assay::qualify;
  std::vector<std::vector<float>> inputs;
  std::vector<float> output;
  const auto side = [&](const char* name, auto kernel) {
    return qualify::Side{name, [&, kernel](qualify::Run& run) {
                           run.poison(output);
                           std::ranges::transform(inputs[run.turn() % inputs.size()],
                                                  output.begin(), kernel);
                           run.output("y", output);
                         }};
  };
  const qualify::Plan plan{
      .name = "a third",
      .baseline = side("x / 3", [](float x) { return x / 3; }),
      .candidate = side("x * (1 / 3)", [](float x) { return x * (1.0F / 3); }),
      .sizes = {1 << 10, 1 << 20},
      .set_up =
          [&](assay::Index size) {
            output.resize(size);
            std::iota(output.begin(), output.end(), 1.0F);
            inputs.assign(qualify::copies_past_cache(size * assay::Index{sizeof(float)}), output);
            return assay::Arrays{{"x", assay::Array::of(output)}};
          },
      .gate = qualify::parse_gate(argc > 1 ? argv[1] : "bitwise")};
  std::cout << qualify::compare(plan).table();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
