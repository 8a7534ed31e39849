#include <gmock/gmock.h>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "formats/hostlist.h"
#include "schedulers/slurm/conf_file.h"
#include "schedulers/slurm/node_setup.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Hostlist, MatchesBracketsSideBySideWithoutTryingEveryDivision) {
  std::string list;
  for (int i = 0; i < 8; ++i) list += "[0-9999999999999999999]";
  EXPECT_TRUE(hostlist_contains(list + "x", std::string(80, '1') + "x"));
  EXPECT_FALSE(hostlist_contains(list + "x", std::string(80, '1') + "y"));
}

TEST(Hostlist, ExpandsRangesPaddingAndSeveralBrackets) {
  EXPECT_THAT(must(expand_hostlist("n[08-10,3],,r[1-2]x[0-1]-ib solo", 99)),
              ElementsAre("n08", "n09", "n10", "n3", "r1x0-ib", "r1x1-ib", "r2x0-ib", "r2x1-ib", "solo"));
}

TEST(Hostlist, ContainsExactlyWhatItExpandsTo) {
  for (const char* list : {"n[8-11]", "n[008-11,5]", "n0[0-9]", "n[1-2][0-11]", "n1,n[01-02]", "n[0-100]1"}) {
    const auto names = must(expand_hostlist(list, 999));
    for (const auto& name : must(expand_hostlist("n,n[0-220],n[00-20],n[000-020],m1,n1x", 999))) {
      EXPECT_EQ(hostlist_contains(list, name), contains(names, name)) << list << " " << name;
    }
  }
}

TEST(Hostlist, MatchesAHugeListWithoutExpandingIt) {
  EXPECT_TRUE(hostlist_contains("r[0-99999999]n[0-99999999]", "r77777n5"));
  EXPECT_EQ(expand_hostlist("r[0-99999999]n[0-99999999]", 10).error().code, E2BIG);
}

TEST(Hostlist, NamesWhatIsMalformed) {
  EXPECT_THAT(error_of(expand_hostlist("n[1-4", 9)), HasSubstr("a [ has no ]"));
  EXPECT_THAT(error_of(expand_hostlist("n[4-1]", 9)), HasSubstr("'4-1' is not a number or a rising range"));
  EXPECT_FALSE(hostlist_contains("n[4-1],n[1-4", "n2"));
}

// Each line as "number:content", then any fault.
std::vector<std::string> lines_of(const Tree& tree) {
  std::vector<std::string> seen;
  Sources sources;
  const auto fault = read_slurm_file(tree.path("slurm.conf"), sources, [&](const SlurmLine& line) {
    seen.push_back(text("{}:{}", line.number, line.content));
    return std::nullopt;
  });
  if (fault) seen.push_back(fault->message);
  return seen;
}

TEST(SlurmFile, JoinsContinuedLinesAndDropsComments) {
  const Tree tree{
      {"slurm.conf", "\xef\xbb\xbf# c \\\r\nA=1 \\ # why\r\n B=\\#2\\\r\n3 #x\r\n\r\nC=\\\\\nD=4\\"}};
  EXPECT_THAT(lines_of(tree), ElementsAre("2:A=1  B=#23", "6:C=\\", "7:D=4"));
}

TEST(SlurmFile, ReadsQuotedAndSpacedValuesAndKeepsTheLast) {
  const SlurmLine line{"", 1, R"(a = 1 Reason="x Gres=no" GRES=old gres= "gpu:2")", {}};
  EXPECT_EQ(line.value("reason"), "x Gres=no");
  EXPECT_EQ(line.value("Gres"), "gpu:2");
  EXPECT_EQ(line.value("b"), std::nullopt);
}

TEST(SlurmFile, FindsIncludesFromTheMainFilesFolder) {
  const Tree tree{
      {"slurm.conf", "ClusterName=Big\nINCLUDE d/%c.conf\n"}, {"d/big.conf", "include b\n"}, {"b", "B=1"}};
  EXPECT_THAT(lines_of(tree), ElementsAre("1:ClusterName=Big", "1:B=1"));
}

TEST(SlurmFile, StopsAtAnIncludeLoop) {
  const Tree tree{{"slurm.conf", "Include a\nA=1\n"}, {"a", "Include ./slurm.conf\nInclude a\n"}};
  EXPECT_THAT(lines_of(tree), ElementsAre(HasSubstr("include loop")));
}

// The GPUs of node n2, such as "a b+c".
std::string order(const std::string& gres, const std::string& gres_conf) {
  const Tree tree{{"slurm.conf", "NodeName=n[1-3] Gres=" + gres}, {"gres.conf", gres_conf}};
  const SlurmNodeSetup setup = must(read_slurm_node_setup(tree.path("slurm.conf"), {"n2"}));
  std::vector<std::string> gpus;
  if (!setup.autodetect.empty()) gpus.push_back(setup.autodetect + ":");
  for (const auto& files : setup.gpu_files) gpus.push_back(join(files, "+"));
  return join(gpus, " ");
}

TEST(SlurmNode, NumbersGpusInLineOrderWhateverTheLinks) {
  EXPECT_EQ(order("gpu:3", "Name=gpu File=g3 Links=0,0,-1\nName=mps File=g3\nname=GPU Files=g[1,0]"),
            "g3 g1 g0");
}

TEST(SlurmNode, PutsLinesForEveryNodeFirst) {
  EXPECT_EQ(order("gpu:2", "NodeName=n2 Name=gpu File=g0\nNodeName=n1 Name=gpu File=x\nName=gpu File=g1"),
            "g1 g0");
}

TEST(SlurmNode, TakesTypesInTheOrderOfSlurmConfAndNoMoreThanItCounts) {
  const std::string lines = "Name=gpu Type=b File=g0\nName=gpu Type=A File=g[1-3]\nName=gpu Type=b File=g4";
  EXPECT_EQ(order("gpu:a:2(S:0,1),mps:9,gpu:b:no_consume:2", lines), "g1 g2 g0 g4");
  EXPECT_EQ(order("gpu:2", lines), "g0 g1");
}

TEST(SlurmNode, CountsAMultipleFilesLineAsOneGpu) {
  EXPECT_EQ(order("gpu:2", "Name=gpu MultipleFiles=g1,r9\nName=gpu MultipleFiles=g0,c[1-2]"),
            "g1+r9 g0+c1+c2");
}

TEST(SlurmNode, SortsByFileNameUnderAutoDetect) {
  EXPECT_EQ(order("gpu:2", "AutoDetect=NVML\nName=gpu File=g[10,9]"), "nvml: g9 g10");
  EXPECT_EQ(order("gpu:4", "AutoDetect=nvml\nName=gpu File=g[10,9]"), "nvml:");
  EXPECT_EQ(order("gpu:2", "NodeName=n2 AutoDetect=off Name=gpu File=g[10,9]\nAutoDetect=nvml"), "g10 g9");
  EXPECT_EQ(order("gpu:2", "AutoDetect=nvml\nNodeName=n2 AutoDetect=rsmi"), "rsmi:");
  EXPECT_EQ(order("gpu:1", "Name=gpu File=g0 AutoDetect=nvml"), "g0");
}

// What follows each "File=" that `slurmd -G` prints. It gets no cgroups, no sockets and no network.
std::string order_from_slurmd(const std::string& gres, const std::string& gres_conf) {
  const Tree tree{{"gres.conf", gres_conf}, {"cgroup.conf", "CgroupPlugin=cgroup/v1\n"}};
  tree.write("slurm.conf",
             text("ClusterName=test\nSlurmctldHost=localhost\nSlurmdSpoolDir={0}\nSlurmdLogFile={0}/log\n"
                  "AuthType=auth/none\nCredType=cred/none\n"
                  "GresTypes=gpu\nSelectType=select/cons_tres\nNodeName=n[1-3] Gres={1}\n",
                  tree.root(), gres));
  const char* script =
      "mount -t tmpfs none /sys/fs/cgroup && mount -t tmpfs none /run "
      "&& SLURM_CONF=$0 /usr/sbin/slurmd -G -N n2 2>&1";
  const std::string output =
      must(output_of({"unshare", "-mn", "sh", "-c", script, tree.path("slurm.conf")}, 120000));
  std::vector<std::string> files;
  for (const std::string_view word : words(output)) {
    for (const std::string& file : must(expand_hostlist(after_prefix(word, "File=").value_or(""), 9)))
      files.push_back(file);
  }
  return join(files, " ");
}

TEST(SlurmNode, AgreesWithTheRealSlurmd) {
  if (!exists("/usr/sbin/slurmd")) GTEST_SKIP() << "missing package: slurmd";
  if (!output_of({"unshare", "-mn", "true"}, 120000)) GTEST_SKIP() << "needs root";
  const std::string typed = "Name=gpu Type=b File=/dev/zero\nName=gpu Type=a File=/dev/null,/dev/full\n";
  const std::vector<std::pair<std::string, std::string>> layouts{
      {"gpu:2", "NodeName=n2 Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n"},
      {"gpu:2", "Name=gpu File=/dev/zero Links=0,-1\nName=gpu File=/dev/null Links=-1,0\n"},
      {"gpu:a:2,gpu:b:1", typed},
      {"gpu:a:1,gpu:b:1", typed},
      {"gpu:2", typed}};
  for (const auto& [gres, gres_conf] : layouts) {
    EXPECT_EQ(order(gres, gres_conf), order_from_slurmd(gres, gres_conf)) << gres << "\n" << gres_conf;
  }
}

TEST(SlurmNode, FindsItselfByHostNameAndToleratesTheRest) {
  const Tree tree{{"slurm.conf",
                   "some junk\nInclude absent\nNodeName=DEFAULT Gres=gpu:1\nNodeName=DEFAULT CPUs=4\n"
                   "NodeName=long\nNodeName=n[1-2] NodeHostname=h[7-8]\n"},
                  {"gres.conf", "NodeName=n1 Name=gpu File=[\nNodeName=n2 Name=gpu File=g[5-6]\n"}};
  EXPECT_THAT(must(read_slurm_node_setup(tree.path("slurm.conf"), {"x", "h8", "long"})).gpu_files,
              ElementsAre(ElementsAre("g5")));
  EXPECT_THAT(error_of(read_slurm_node_setup(tree.path("slurm.conf"), {"x"})), HasSubstr("absent"));
}

TEST(SlurmNode, KnowsAnUnlistedNodeOnlyWhereNodesMayBeDynamic) {
  const Tree tree{{"slurm.conf", "NodeName=n1"}, {"gres.conf", "Name=gpu File=g[0-1]"}};
  EXPECT_THAT(error_of(read_slurm_node_setup(tree.path("slurm.conf"), {"a", "b"})),
              HasSubstr("no node called a or b"));
  tree.write("slurm.conf", "MaxNodeCount=9");
  EXPECT_EQ(must(read_slurm_node_setup(tree.path("slurm.conf"), {"a"})).gpu_files.size(), 2U);
}

TEST(SlurmNode, ConstrainsDevicesOnlyWithThePluginAndTheSetting) {
  const auto constrains = [](const std::string& plugins, const std::string& cgroup_conf) {
    const Tree tree{{"slurm.conf", "NodeName=localhost\nTaskPlugin=" + plugins},
                    {"cgroup.conf", cgroup_conf}};
    return must(read_slurm_node_setup(tree.path("slurm.conf"), {"n"})).constrains_devices;
  };
  EXPECT_TRUE(constrains("affinity,cgroup", "constraindevices = Up"));
  EXPECT_FALSE(constrains("task/affinity", "ConstrainDevices=yes"));
  EXPECT_FALSE(constrains("task/cgroup", "ConstrainDevices=yes\nConstrainDevices=no"));
  EXPECT_FALSE(constrains("task/cgroup", "ConstrainDevices=yes\nCgroupPlugin=disabled"));
}

}  // namespace
}  // namespace gpufence::testing
