#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "assay/msrm/response.h"
#include "core/context.h"
#include "core/reject.h"

namespace assay::msrm {

// The position of `item`, or the size of the list.
template <typename List, typename Item, typename Key = std::identity>
Index position(const List& list, const Item& item, Key key = {}) {
  return std::ranges::find(list, item, key) - list.begin();
}

// "participant 'a', run 'b', modality 'c'"
std::string describe(const Stream& stream);
std::string describe(const std::string& participant, const std::string& modality);
std::string name_feature(const Stream& stream, Index feature);
// These start a sentence: "Feature 0 of participant 'a', modality 'c'", or as the stream has it.
std::string describe_feature(const Stream& stream, Index feature);
std::string describe_feature(const Data& data, const std::string& participant,
                             const std::string& modality, Index feature);

void check_times(std::span<const double> times, std::string_view owner);

const Response& response_of(const Responses& responses, const std::string& modality);

// Validated data, indexed. Everything is listed by participant, and then in order of appearance.
struct Catalog {
  struct Pair {
    std::string participant;
    std::string modality;
    Index features;
    std::vector<Index> streams = {};
  };
  struct Entry {
    Stream stream;
    Index pair;
    Index run;
    std::vector<Index> counts;  // of observed features, in each row
    Interval observed;
  };

  Catalog(const Data& data, Context& context);

  // The rows of a stream that hold something, and whose `envelope` stays inside `domain`.
  [[nodiscard]] std::vector<Index> scored_rows(Index stream, Interval envelope, Interval domain,
                                               double tolerance) const;

  // The mean of a feature that was never observed is NaN.
  [[nodiscard]] std::vector<Scaling> statistics(Context& context) const;
  // The same, but it refuses such a feature.
  [[nodiscard]] std::vector<Scaling> scalings(Context& context) const;

  std::vector<std::string> participants;
  std::vector<std::string> runs;
  std::vector<std::string> modalities;
  std::vector<Pair> pairs;
  std::vector<Entry> entries;
  std::vector<Interval> domains;  // by run
};

inline bool inside(double time, Interval envelope, Interval domain, double tolerance) {
  return time - envelope[1] >= domain[0] - tolerance && time - envelope[0] <= domain[1] + tolerance;
}

void require_duration(const std::string& run, Interval domain);

void require_features(const Stream& stream, Index fitted);

}  // namespace assay::msrm
