#pragma once

#include <string>
#include <vector>

#include "core/atomic_file.h"
#include "io/hdf5/h5.h"

namespace assay::io::h5 {

// Builds an HDF5 file in memory, because the library cannot close a file whose disk has filled.
// Paths are absolute, and missing groups are created.
class Writer {
 public:
  Writer();

  void add_group(const std::string& path);
  void add_link(const std::string& path, const std::string& file, const std::string& object);
  void add_dataset(const std::string& path, ElementType type, const std::vector<Index>& dimensions,
                   const void* values);

  // A 3D dataset of frames that arrive already compressed with bitshuffle and LZ4.
  Handle add_compressed_stack(const std::string& path, ElementType type, Index count, Shape frame);
  static void write_frame(const Handle& stack, Index frame, std::span<const std::uint8_t> chunk);

  void set(const std::string& path, const std::string& name, Index value);
  void set(const std::string& path, const std::string& name, double value);
  void set(const std::string& path, const std::string& name, const std::string& value);
  void set(const std::string& path, const std::string& name, const std::vector<double>& values);
  void set(const std::string& path, const std::string& name,
           const std::vector<std::string>& values);

  // As h5py stores a boolean.
  void set_flag(const std::string& path, const std::string& name, bool value);

  void write_to(AtomicFile& file) const;

 private:
  void set_attribute(const std::string& path, const std::string& name, hid_t type,
                     const std::vector<Index>& dimensions, const void* values);

  Handle file_;
  Handle with_parents_;
};

}  // namespace assay::io::h5
