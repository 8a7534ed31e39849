#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>

#include "base/descriptors.h"
#include "base/files.h"
#include "holds/ending.h"
#include "launch/leases/mark.h"
#include "launch/runs/journal.h"
#include "launch/runs/logout.h"
#include "support/tree.h"

namespace gpufence {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;

TEST(RunRecord, ReadsEachStepAndPassesOverOneHalfWritten) {
  const std::string start =
      submission_line({.id = "0123abcd", .name = "a \"b\"\n"}) + std::string(kStartedLine);
  EXPECT_EQ(must(decode_run(start)).name, "a \"b\"\n");
  EXPECT_EQ(state_text(must(decode_run(start + "{\"exit_status\":0"))), "was killed, or lost in a reboot");
  EXPECT_TRUE(has_succeeded(must(decode_run(start + exit_line(0)))));
  EXPECT_FALSE(has_succeeded(must(decode_run(start + std::string(kEndedLine) + exit_line(0)))));
  EXPECT_FALSE(has_succeeded(must(decode_run(start + "{\"exit_status\":4294967296}\n"))));
  EXPECT_THAT(error_of(decode_run("{\"schema\":2}\n")), HasSubstr("schema"));
}

TEST(RunRecord, ReadsAsAnEditorMaySaveIt) {
  EXPECT_TRUE(has_succeeded(must(decode_run(
      "\xEF\xBB\xBF{\"schema\":1,\"id\":\"0123abcd\"}\r\n\r\n{\"started\":true}\r\n{\"exit_status\":0}"))));
}

TEST(Logind, TheLastWordCountsAndTheListsOverrule) {
  EXPECT_FALSE(logind_kills("[Login]\n#KillUserProcesses=no\n", "ann"));
  EXPECT_TRUE(logind_kills("[Login]\n#KillUserProcesses=yes\n", "ann"));
  EXPECT_FALSE(logind_kills("KillUserProcesses=yes\nKillUserProcesses = No\n", "ann"));
  EXPECT_FALSE(logind_kills("KillUserProcesses=on\n", "root"));
  EXPECT_FALSE(logind_kills("KillUserProcesses=1\nKillExcludeUsers=bob ann\n", "ann"));
  EXPECT_TRUE(logind_kills("KillOnlyUsers=ann\n", "ann"));
  EXPECT_FALSE(logind_kills("KillUserProcesses=yes\nKillOnlyUsers=bob\n", "ann"));
}

// A marked child that ignores SIGTERM.
class Ending : public ::testing::Test {
 protected:
  void SetUp() override {
    Pipe ready = must(make_pipe());
    child_ = fork();
    if (child_ == 0) {
      signal(SIGTERM, SIG_IGN);
      if (!mark_self(mark_)) _exit(1);
      ready.in.reset();
      pause();
    }
    ready.in.reset();
    must(read_all(ready.out.get()));
  }
  void TearDown() override {
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  const uint64_t mark_ = must(new_lease_token());
  pid_t child_ = 0;
};

TEST_F(Ending, AHoldLeadsOnlyToItsOwnUsersProcesses) {
  const ProcessId child = identify_process(child_);
  EXPECT_THAT(must(processes_of({{.uid = getuid(), .mark = mark_}})), ElementsAre(child));
  EXPECT_THAT(must(processes_of({{.uid = getuid(), .leader = child}})), ElementsAre(child));
  EXPECT_THAT(must(processes_of({{.uid = getuid() + 1, .leader = child, .mark = mark_}})), IsEmpty());
  EXPECT_THAT(must(processes_of({{.uid = getuid(), .leader = {child_, child.start_tick - 1}}})), IsEmpty());
  EXPECT_THAT(must(processes_of({{.uid = getuid(), .mark = RLIM_INFINITY}})), IsEmpty());
}

TEST_F(Ending, KillsWhatOutlastsTheGrace) {
  const ProcessId child = identify_process(child_);
  ASSERT_TRUE(end_processes({{.uid = getuid(), .mark = mark_}}, 20));
  EXPECT_FALSE(is_alive(child));
}

}  // namespace
}  // namespace gpufence
