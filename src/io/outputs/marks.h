#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// How a file shows that assay wrote it, and as what. The mark is inside the file wherever its
// format has room, so that it survives a move: in HDF5's root attribute `format`, in TIFF's and
// PNG's Software, in MRC's first label, and in a comment that ends a page.
namespace assay::io {

namespace h5 {
class Writer;
}  // namespace h5

enum class OutputKind { result, model, prediction, scan, picture, reconstruction, handover };

std::string_view name_of(OutputKind kind);
std::string mark_of(OutputKind kind);

void mark_hdf5(h5::Writer& writer, OutputKind kind);
std::string marked_page(std::string_view html, OutputKind kind);
std::vector<std::byte> marked_png(std::vector<std::byte> png, OutputKind kind);

// For formats that other programs would misread with a mark inside, a hidden file beside `path`
// holds a digest of it. `subject` tells apart outputs whose names may coincide.
void write_receipt(const std::filesystem::path& path, OutputKind kind,
                   std::string_view subject = {});

bool bears_mark(const std::filesystem::path& path, OutputKind kind, std::string_view subject = {});

// Whether commit 6884c99 wrote `main`, and `path` starts as its unmarked pictures and pages do.
bool is_unmarked_companion(const std::filesystem::path& path, const std::filesystem::path& main,
                           OutputKind kind);

}  // namespace assay::io
