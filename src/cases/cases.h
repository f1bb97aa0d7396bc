#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/qualify/limits.h"
#include "assay/qualify/plan.h"

// What an engine gives `assay qualify` and `assay bench`. To add one, write it in the engine's own
// cases folder and list it in suite.cc.
namespace assay::cases {

struct Benchmark {
  qualify::Plan plan;
  // For the size that was last set up. A whole job has none.
  std::function<qualify::Demand()> demand = {};
};

struct Part {
  std::string_view name;
  std::vector<qualify::Plan> (*parity)(const Execution&);  // run on every SIMD target, and CUDA
  std::vector<Benchmark> (*benchmarks)(const Execution&);
};

Part density_part();
Part msrm_part();
Part ple_part();
Part ptycho_part();
Part ssb_part();

// Holds one size's inputs. A Fixture is built from the size, the Execution and any `settings`, and
// has `inputs()`, the arrays to hash.
template <typename Fixture>
class Bench {
 public:
  using Kernel = std::function<void(Fixture&, bool tuned, qualify::Run&)>;

  template <typename... Settings>
  explicit Bench(const Execution& execution, const Settings&... settings)
      : tuned_(execution.device == Device::cuda ? "cuda" : "cpu"),
        set_up_([slot = slot_, execution, settings...](Index size) {
          return slot->emplace(size, execution, settings...).inputs();
        }) {}

  [[nodiscard]] qualify::Plan plan(const std::string& name, const std::vector<Index>& sizes,
                                   std::string_view gate, const Kernel& kernel) const {
    const auto side = [&](const char* backend, bool tuned) {
      return qualify::Side{backend, [slot = slot_, kernel, tuned](qualify::Run& run) {
                             kernel(**slot, tuned, run);
                           }};
    };
    return {.name = name,
            .baseline = side("reference", false),
            .candidate = side(tuned_, true),
            .sizes = sizes,
            .set_up = set_up_,
            .gate = qualify::parse_gate(gate)};
  }

  [[nodiscard]] Benchmark benchmark(
      qualify::Plan plan, const std::function<qualify::Demand(const Fixture&)>& demand) const {
    return {std::move(plan), [slot = slot_, demand] { return demand(**slot); }};
  }

 private:
  std::shared_ptr<std::optional<Fixture>> slot_ = std::make_shared<std::optional<Fixture>>();
  const char* tuned_;
  std::function<Arrays(Index)> set_up_;
};

}  // namespace assay::cases
