#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/core/archive.h"
#include "assay/core/image.h"

// The names of features, by which runs and models are matched.
namespace assay::msrm {

struct ColumnNames {
  std::string participant;
  std::string modality;
  std::vector<std::string> names;
};

// The place among `given` of each name in `wanted`, in any letter case. It throws unless they pair
// off, and the owners are for its message. With `may_be_renamed`, a name that has no match keeps
// its place, provided that no other moves.
std::vector<Index> match_columns(const std::vector<std::string>& wanted,
                                 std::string_view wanted_owner,
                                 const std::vector<std::string>& given,
                                 std::string_view given_owner, bool may_be_renamed = false);

// A model's archive may record them, beside the model.
void add_column_names(Archive& archive, const std::vector<ColumnNames>& columns);
std::vector<ColumnNames> read_column_names(const Archive& archive);

}  // namespace assay::msrm
