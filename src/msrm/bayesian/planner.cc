#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "core/memory.h"
#include "msrm/bayesian/plan.h"

namespace assay::msrm::bayesian {
namespace {

constexpr Index kBandedPivotRows = 24;
constexpr Index kGroupedPivotRows = 96;
constexpr std::size_t kPlansKept = 16;

struct Tap {
  double time;
  double gain;
};

struct HashEntry {
  std::size_t operator()(const Plan::Entry& entry) const {
    return std::bit_cast<std::uint64_t>(entry.gap + 0.0) + 1021 * entry.late + entry.early;
  }
};

class Builder {
 public:
  Builder(const std::vector<Node>& nodes, const std::vector<Interval>& reaches, Form form)
      : nodes_(nodes), path_(std::ssize(reaches) - 1) {
    for (const Node& node : nodes) {
      const auto [low, high] = reaches[node.modality];
      starts_.push_back(form == Form::grouped ? -INFINITY : node.previous_time - high);
      ends_.push_back(node.time - low);
    }
    plan_.nodes = std::ssize(nodes);
  }

  Plan build(Index pivots, Index factors, Index memory_limit) && {
    order(pivots, factors, memory_limit);
    for (std::size_t s = 0; s < plan_.steps.size(); ++s) {
      Plan::Step& step = plan_.steps[s];
      step.first_coupling = plan_.coefficient_count;
      step.first_link = step.first_coupling + step.size() * step.pivots;
      plan_.coefficient_count = step.first_link + 2 * std::ssize(step.entering);
      add_couplings(step, s < last_entry_ ? std::optional(cut(s)) : std::nullopt);
      if (s > 0 && s <= last_entry_) add_links(step, cut(s - 1), cut(s));
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] double cut(std::size_t s) const {
    return ends_[plan_.steps[s].nodes[plan_.steps[s].pivots - 1]];
  }

  [[nodiscard]] std::vector<Index> sorted_by(const std::vector<double>& times) const {
    std::vector<Index> all(nodes_.size());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::stable_sort(all, {}, [&](Index node) { return times[node]; });
    return all;
  }

  // A node enters once the sweep passes the start of its reach, and leaves at the end of it.
  void order(Index pivots, Index factors, Index memory_limit) {
    const std::vector<Index> by_start = sorted_by(starts_);
    const std::vector<Index> by_end = sorted_by(ends_);
    std::vector<Index> entered(nodes_.size(), -1);
    std::vector<Index> active;
    double stored = 0;
    auto next = by_start.begin();
    for (Index first = 0; first < plan_.nodes; first += pivots) {
      const Index count = std::min(pivots, plan_.nodes - first);
      const auto enter = [&](Index node) {
        if (entered[node] >= 0) return;
        entered[node] = first;
        active.push_back(node);
        last_entry_ = plan_.steps.size();
      };
      for (Index i = first; i < first + count; ++i) enter(by_end[i]);
      for (; next != by_start.end() && starts_[*next] < ends_[by_end[first + count - 1]]; ++next)
        enter(*next);
      std::ranges::sort(active, {}, [&](Index node) { return std::pair(ends_[node], node); });

      Plan::Step step{active, count, {}, {}};
      step.nodes.insert(step.nodes.end(), {plan_.nodes, plan_.nodes + 1});
      for (Index i = 0; i < step.size(); ++i)
        (i < std::ssize(active) && entered[active[i]] < first ? step.carried : step.entering)
            .push_back(i);
      const auto rows = static_cast<double>(step.size() * factors);
      stored += rows * static_cast<double>((count + 5) * factors) + 16.0 * (step.size() * count);
      if (sizeof(double) * (stored + 2 * rows * rows) > static_cast<double>(memory_limit)) {
        const double forecast =
            stored * static_cast<double>(plan_.nodes) / static_cast<double>(first + count);
        require_memory("factoring a run, with this many samples under each response,",
                       sizeof(double) * (forecast + 2 * rows * rows), memory_limit);
      }
      plan_.steps.push_back(std::move(step));
      active.erase(active.begin(), active.begin() + count);
    }
  }

  template <typename Visit>
  void for_taps(Index node, const Visit& visit) const {
    visit(Tap{nodes_[node].time, nodes_[node].gain});
    if (nodes_[node].previous_gain != 0)
      visit(Tap{nodes_[node].previous_time, nodes_[node].previous_gain});
  }

  Index entry(Index late, Index early, double gap) {
    const Plan::Entry key =
        gap < 0 ? Plan::Entry{early, late, -gap} : Plan::Entry{late, early, gap};
    const auto [place, added] = known_.try_emplace(key, plan_.entries.size());
    if (added) plan_.entries.push_back(key);
    return place->second;
  }

  // Across a time with distances a and b to either side, k = (1 + λa + λb) exp(-λa) exp(-λb).
  void add_couplings(const Plan::Step& step, std::optional<double> state_time) {
    const Index state = step.size() - 2;
    for (Index j = 0; j < step.pivots; ++j) {
      const Index column = step.first_coupling + j * step.size();
      const Index modality = nodes_[step.nodes[j]].modality;
      for_taps(step.nodes[j], [&](Tap own) {
        for (Index i = j; i < state; ++i) {
          for_taps(step.nodes[i], [&](Tap other) {
            plan_.terms.push_back(
                {column + i, entry(nodes_[step.nodes[i]].modality, modality, other.time - own.time),
                 own.gain * other.gain});
          });
        }
        if (!state_time) return;
        const double distance = *state_time - own.time;
        plan_.tails.push_back(
            {column + state, modality, Side::after, distance, {own.gain, own.gain}});
        plan_.tails.push_back({column + state + 1, modality, Side::after, distance, {own.gain, 0}});
      });
    }
  }

  void add_links(const Plan::Step& step, double from, double to) {
    Index link = step.first_link;
    const auto add = [&](Index modality, Tap tap) {
      plan_.tails.push_back({link, modality, Side::before, tap.time - from, {tap.gain, 0}});
      plan_.tails.push_back({link + 1, modality, Side::before, tap.time - from, {0, tap.gain}});
    };
    for (const Index place : step.entering) {
      const Index node = step.nodes[place];
      if (node < plan_.nodes) for_taps(node, [&](Tap tap) { add(nodes_[node].modality, tap); });
      if (node == plan_.nodes) add(path_, {to, 1});
      if (node > plan_.nodes)
        plan_.tails.push_back({link + 1, path_, Side::before, to - from, {1, 0}});
      link += 2;
    }
  }

  const std::vector<Node>& nodes_;
  Index path_;  // the modality of the unfiltered path
  std::vector<double> starts_;
  std::vector<double> ends_;
  std::size_t last_entry_ = 0;  // after this step the state stands for nothing
  std::unordered_map<Plan::Entry, Index, HashEntry> known_;
  Plan plan_;
};

}  // namespace

Planner::Planner(std::vector<Node> nodes, Index factors)
    : nodes_(std::move(nodes)), factors_(factors) {
  std::vector<double> times;
  for (const Node& node : nodes_) times.push_back(node.time);
  std::ranges::sort(times);
  // A few nodes' worth, from the middle half so that no long pause inflates it.
  const double spread = times[3 * times.size() / 4] - times[times.size() / 4];
  quantum_ = std::max(4 * spread / static_cast<double>(times.size()), 1e-9);
}

Index Planner::bytes_kept() const {
  std::size_t bytes = 0;
  for (const auto& [key, plan] : recent_) {
    bytes += plan->entries.size() * sizeof(Plan::Entry) + plan->terms.size() * sizeof(Plan::Term) +
             plan->tails.size() * sizeof(Plan::TailTerm);
    for (const Plan::Step& step : plan->steps) bytes += 3 * sizeof(Index) * step.nodes.size();
  }
  return static_cast<Index>(bytes);
}

std::shared_ptr<const Plan> Planner::plan(const Covariance& covariance, Form form,
                                          Index memory_limit, const std::optional<Gpu>& gpu) const {
  if (gpu && form == Form::grouped) {
    Plan whole = Builder(nodes_, std::vector<Interval>(covariance.modalities()), form)
                     .build(std::ssize(nodes_), factors_, memory_limit);
    whole.gpu = gpu;
    return std::make_shared<const Plan>(std::move(whole));
  }
  Key key{form, std::vector<Interval>(covariance.modalities())};
  for (Index m = 0; m < covariance.modalities() && form == Form::banded; ++m) {
    const auto [low, high] = covariance.reach(m);
    key.second[m] = {quantum_ * std::floor(low / quantum_), quantum_ * std::ceil(high / quantum_)};
  }
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(recent_, key, &decltype(recent_)::value_type::first);
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return found->second;
  }
  const Index rows = form == Form::banded ? kBandedPivotRows : kGroupedPivotRows;
  const Index for_older = memory_limit / 4;
  while (recent_.size() >= kPlansKept || bytes_kept() > for_older) recent_.pop_back();
  Plan made = Builder(nodes_, key.second, form)
                  .build(std::max<Index>(2, rows / factors_), factors_, memory_limit - for_older);
  return recent_.emplace_front(key, std::make_shared<const Plan>(std::move(made))).second;
}

}  // namespace assay::msrm::bayesian
