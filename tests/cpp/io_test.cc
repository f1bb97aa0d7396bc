#include <fstream>

#include "assay/io/load.h"
#include "assay/io/save.h"
#include "support.h"

namespace assay::testing {
namespace {

namespace fs = std::filesystem;

class Files : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  [[nodiscard]] fs::path path(const std::string& name) const { return folder_ / name; }
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& entry : fs::directory_iterator(folder_))
      found.push_back(entry.path().filename());
    std::ranges::sort(found);
    return found;
  }
  [[nodiscard]] auto loading(const std::string& name) const {
    return [file = path(name)] { io::load(file); };
  }

  const Scan<std::uint16_t> scan_ = noisy_disk({3, 4}, {13, 11}, {6, 5, 4});

 private:
  fs::path folder_ =
      fs::path(::testing::TempDir()) / ("assay-" + std::to_string(std::random_device()()));
};

TEST_F(Files, ArinaRowsCrossFileBoundaries) {
  io::save_arina(path("a_master.h5"), *scan_.frames(), {}, 5);
  for (const char* name : {"a_master.h5", "a.h5"}) {
    const auto frames = io::load(path(name));
    EXPECT_EQ(frames->info().files.size(), 5);
    EXPECT_EQ(frames->info().scan_shape, (Shape{3, 4}));
    EXPECT_EQ(read_all<std::uint16_t>(*frames, {3, 4}).values, scan_.values);
  }
}

TEST_F(Files, ArinaWithMoreFilesThanStayOpen) {
  const auto scan = noisy_disk({15, 7}, {6, 6}, {3, 3, 2});
  io::save_arina(path("a_master.h5"), *scan.frames(), {}, 1);
  const auto frames = io::load(path("a_master.h5"));
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_EQ(read_all<std::uint16_t>(*frames, scan.shape).values, scan.values);
}

TEST_F(Files, AMissingOrCutOffDataFileIsNamed) {
  io::save_arina(path("a_master.h5"), *scan_.frames(), {}, 5);
  fs::resize_file(path("a_data_000003.h5"), fs::file_size(path("a_data_000003.h5")) - 50);
  EXPECT_THAT(loading("a_master.h5"), refused_with("a_data_000003.h5 is cut off"));
  fs::remove(path("a_data_000002.h5"));
  EXPECT_THAT(loading("a_master.h5"), refused_with("a_data_000002.h5 is missing"));
}

TEST_F(Files, NpyIsRefusedWhereverItIsCut) {
  io::save_npy(path("a.npy"), *scan_.frames());
  EXPECT_EQ(read_all<std::uint16_t>(*io::load(path("a.npy")), {3, 4}).values, scan_.values);
  for (const int size : {3559, 128, 127, 40, 9, 7, 6}) {
    fs::resize_file(path("a.npy"), size);
    EXPECT_THAT(loading("a.npy"), refused_with("cut off")) << size;
  }
}

TEST_F(Files, NpyThatClaimsTooMuchIsRefusedAtOnce) {
  const std::string header =
      "{'descr': '<u2', 'fortran_order': False, 'shape': (99999999999999999999, 4, 4)}";
  std::ofstream(path("a.npy")) << "\x93NUMPY\x01" << '\0' << static_cast<char>(header.size())
                               << '\0' << header;
  EXPECT_THAT(loading("a.npy"), refused_with("frames"));
}

TEST_F(Files, ACancelledWriteLeavesNothing) {
  const Execution cancel{
      .threads = 1, .progress = [](std::string_view, double) { throw std::range_error("stop"); }};
  EXPECT_THROW(io::save_arina(path("a_master.h5"), *scan_.frames(), cancel), std::range_error);
  EXPECT_THROW(io::save_npy(path("a.npy"), *scan_.frames(), cancel), std::range_error);
  EXPECT_TRUE(names().empty());
}

TEST_F(Files, AResultIsThreeFilesAndSparesItsInputs) {
  const PhaseRecord record{Image<float>({2, 300}, 1), 0.02, Image<float>({4, 4}),
                           R"({"a": {"b": []}})"};
  io::save_result(path("step_0.25"), record);
  EXPECT_THAT(names(), ::testing::ElementsAre("step_0.25", "step_0.25.png", "step_0.25.tif"));

  fs::create_symlink(path("step_0.25"), path("link.png"));
  const std::array inputs{path("step_0.25")};
  EXPECT_THAT([&] { io::save_result(path("link.h5"), record, inputs); },
              refused_with("overwrite an input"));
  EXPECT_THAT([&] { io::save_result(path("r.PNG"), record); }, refused_with("r.h5"));
  EXPECT_THAT([&] { io::save_result(path("none/r.h5"), record); }, refused_with("No such file"));
}

}  // namespace
}  // namespace assay::testing
