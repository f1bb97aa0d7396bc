#pragma once

#include <hdf5.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "assay/core/frames.h"

// A thin layer over the HDF5 library. Hold a Lock around everything but `is_hdf5`.
namespace assay::io::h5 {

// About the most that the library keeps for one open file.
inline constexpr Index kFileBytes = Index{16} << 20;

// HDF5 is serial. The lock also keeps it from printing its own errors.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::lock_guard<std::recursive_mutex> guard_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

// Owns an identifier of any kind. It is false where the call that made it failed.
class Handle {
 public:
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  hid_t operator*() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

 private:
  hid_t id_;
};

// The innermost cause of the call that has just failed.
std::string last_error();

// Whether that call met a part of the format that is newer than the library, and a sentence on it.
bool failed_as_too_new();
std::string too_new(const std::string& what);

bool is_hdf5(const std::filesystem::path& path);
Handle open_file(const std::filesystem::path& path);
Handle open_dataset(const Handle& parent, const std::string& name);
Handle require_dataset(const Handle& file, const std::string& name,
                       const std::filesystem::path& path);
Handle open_group(const Handle& parent, const std::string& name);
std::vector<Index> dimensions_of(const Handle& dataset);

// Empty unless the dataset has chunks.
std::vector<Index> chunk_of(const Handle& dataset);
Index count_chunks(const Handle& dataset);  // that were written
bool is_fully_written(const Handle& dataset);

// Nothing unless the dataset holds integers, real floats or booleans.
std::optional<ElementType> element_type_of(const Handle& dataset);
Handle memory_type(ElementType type);

// The names of the links in a group, or of all the links below it.
std::vector<std::string> list_links(const Handle& group, bool recursive);

// Where a file that `holder` links to should be.
std::filesystem::path locate(const std::filesystem::path& linked,
                             const std::filesystem::path& holder);

struct ExternalLink {
  std::filesystem::path file;
  std::string object;
};
std::optional<ExternalLink> external_link(const Handle& parent, const std::string& name,
                                          const std::filesystem::path& holder);

// A number stored as a scalar or as an array of one element.
std::optional<double> read_number(const Handle& parent, const std::string& dataset);
std::optional<double> read_attribute(const Handle& object, const std::string& name);

// Strings of fixed or variable length. Empty if there are none.
std::vector<std::string> read_texts(const Handle& attribute_or_dataset);
std::string read_text(const Handle& parent, const std::string& dataset);
std::string read_text_attribute(const Handle& object, const std::string& name);

}  // namespace assay::io::h5
