#include <fstream>

#include "core/memory.h"
#include "core/os/memory.h"
#include "support.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

class ControlGroups : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void write(const fs::path& name, const std::string& text) const {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }

  const fs::path root_ =
      fs::path(::testing::TempDir()) / ("assay-" + std::to_string(std::random_device()()));
};

TEST_F(ControlGroups, AJobsLimitBindsItsStepsInVersion1) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0");
  write("proc/self/mountinfo",
        "30 25 0:26 / /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory");
  const fs::path job = "sys/fs/cgroup/memory/slurm/job_7";
  write(job / "step_0/memory.limit_in_bytes", "9223372036854771712");
  write(job / "memory.limit_in_bytes", "5000");
  write(job / "memory.stat", "total_cache 3000\ntotal_rss 700");
  EXPECT_EQ(os::free_in_container(root_), 4300);
}

TEST_F(ControlGroups, AContainerMayMountOnlyItsOwnPartOfVersion2) {
  write("proc/self/cgroup", "0::/pods/a/work");
  write("proc/self/mountinfo", "30 25 0:26 /pods/a /groups rw - cgroup2 cgroup2 rw");
  write("groups/work/memory.max", "max");
  EXPECT_EQ(os::free_in_container(root_), os::kUnlimited);
  write("groups/memory.max", "9000");
  EXPECT_EQ(os::free_in_container(root_), 9000);
  write("groups/work/memory.high", "6000");
  write("groups/work/memory.stat", "anon 1000\nfile 4000\nshmem 500");
  EXPECT_EQ(os::free_in_container(root_), 4500);
}

TEST(Memory, ARefusalGivesFiguresThatDiffer) {
  const auto needing = [](double bytes, Index limit) {
    return [=] { require_memory("it", bytes, limit); };
  };
  EXPECT_THAT(needing(48000, 2),
              testing::refused_with("needs about 48 kB, and 2 bytes is available"));
  EXPECT_THAT(needing(2e9 + 1, 2e9),
              testing::refused_with("needs just over 2 GB, and 2 GB is available"));
}

}  // namespace
}  // namespace assay
