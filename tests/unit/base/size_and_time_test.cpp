#include <gmock/gmock.h>

#include "base/local_time.h"
#include "base/size.h"
#include "support/tree.h"

namespace gpufence {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

TEST(Size, CountsInPowersOf1024HoweverItIsSpelled) {
  for (const char* input : {"10G", "10g", "10GB", "10GiB", " 10 gib ", "10240M", "10.0G"})
    EXPECT_EQ(must(parse_size(input)), uint64_t{10} << 30) << input;
  EXPECT_EQ(must(parse_size("1.5G")), uint64_t{1536} << 20);
  EXPECT_EQ(size_text(uint64_t{1536} << 20), "1.5G");
  EXPECT_EQ(size_text(uint64_t{512} << 20), "512M");
}

TEST(Size, ARefusalNamesTheInput) {
  for (const char* input : {"", "10", "G", "-1G", "1,5G", "1.G", "1.2.3G", "10X", "10Gb/s", "0G", "1e3M",
                            "99999999999T", "99999999999999999999999G"})
    EXPECT_THAT(error_of(parse_size(input)), HasSubstr(text("'{}'", input)));
}

// Central Europe: the clocks skip 02:00 to 03:00 on 2027-03-28, and repeat that hour on 2027-10-31.
class LocalTime : public ::testing::Test {
 protected:
  static constexpr int64_t kNow = 1'804'066'230;  // Wednesday 2027-03-03 10:30:30

  void SetUp() override { setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1); }
  void TearDown() override { unsetenv("TZ"); }

  static std::string read(const char* input, int64_t now = kNow) {
    return local_time_text(must(parse_local_time(input, now)));
  }
};

TEST_F(LocalTime, ATimeOrAWeekdayIsTheNextSuch) {
  EXPECT_EQ(read("11:00"), "2027-03-03 11:00");
  EXPECT_EQ(read("9:00"), "2027-03-04 09:00");
  EXPECT_EQ(read("fri 09:00"), "2027-03-05 09:00");
  EXPECT_EQ(read("Wednesday  11:00"), "2027-03-03 11:00");
  EXPECT_EQ(read("WED 09:00"), "2027-03-10 09:00");
  EXPECT_EQ(read("tomorrow 23:59"), "2027-03-04 23:59");
  EXPECT_EQ(read("2027-07-01T09:00:00"), "2027-07-01 09:00");
  EXPECT_EQ(must(parse_local_time("2027-03-03 11:30", kNow)), kNow + 3570);
}

TEST_F(LocalTime, ThePresentMinuteIsNow) {
  for (const char* input : {"now", "10:30", "wed 10:30", "2027-03-03 10:30"})
    EXPECT_EQ(must(parse_local_time(input, kNow)), kNow) << input;
}

TEST_F(LocalTime, KeepsTheHourAcrossAChangeOfDaylightSaving) {
  const int64_t saturday = must(parse_local_time("2027-03-27 10:00", kNow));
  EXPECT_EQ(must(parse_local_time("09:00", saturday)), saturday + int64_t{22} * 3600);
  EXPECT_EQ(read("mon 09:00", saturday), "2027-03-29 09:00");
}

TEST_F(LocalTime, RefusesWhatIsPastSkippedOrRepeated) {
  EXPECT_THAT(error_of(parse_local_time("2027-03-03 10:29", kNow)), HasSubstr("10:29' is in the past"));
  EXPECT_THAT(error_of(parse_local_time("today 09:00", kNow)), HasSubstr("in the past"));
  EXPECT_THAT(error_of(parse_local_time("2027-03-28 02:30", kNow)), HasSubstr("02:30' does not exist"));
  EXPECT_THAT(error_of(parse_local_time("2027-10-31 02:30", kNow)), HasSubstr("02:30' is ambiguous"));
  EXPECT_EQ(read("2027-03-28 03:00"), "2027-03-28 03:00");
  EXPECT_EQ(read("2027-10-31 03:00"), "2027-10-31 03:00");
}

TEST_F(LocalTime, ARefusalNamesTheInput) {
  for (const char* input : {"", "9", "24:00", "09:60", "9:5", "fr 09:00", "friday", "2027-02-30 09:00",
                            "2027-13-01 09:00", "2028-00-01 09:00", "27-03-05 09:00", "09:00 pm", "-1:00"})
    EXPECT_THAT(error_of(parse_local_time(input, kNow)), HasSubstr(text("'{}' is not a time", input)));
}

}  // namespace
}  // namespace gpufence
