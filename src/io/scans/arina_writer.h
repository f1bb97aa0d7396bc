#pragma once

#include <filesystem>
#include <span>

#include "assay/core/frames.h"
#include "core/atomic_file.h"
#include "io/hdf5/writer.h"

// The files of a scan in Dectris's layout, for writers that make them one at a time.
namespace assay::io::arina {

// Built in memory, and then written whole. A frame that it is not given reads as lost.
class DataFile {
 public:
  DataFile(const FramesInfo& info, Index first, Index count);

  // Compressed with bitshuffle and LZ4. `frame` counts from this file's first.
  void add(Index frame, std::span<const std::uint8_t> chunk) const;
  void write_to(AtomicFile& file) const { writer_.write_to(file); }

 private:
  h5::Writer writer_;
  h5::Handle stack_;
};

// These take the path of NAME_master.h5.
std::filesystem::path data_path(const std::filesystem::path& master, Index file);
std::filesystem::path sidecar_path(const std::filesystem::path& master);

void write_master(const std::filesystem::path& master, const FramesInfo& info, Index data_files,
                  AtomicFile& file);
void write_sidecar(const FramesInfo& info, Shape scan, AtomicFile& file);

}  // namespace assay::io::arina
