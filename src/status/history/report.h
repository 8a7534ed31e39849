// The history for people, for programs and for spreadsheets. It takes one record at a time, and keeps none.
#pragma once

#include <unordered_map>

#include "node/node.h"
#include "status/history/record.h"

namespace gpufence::history {

enum class Format { table, json, csv };
enum class Grouping { none, user, gpu };

class Report {
 public:
  // Totals count only the time after `since`. `node` gives the table its GPUs' indices.
  Report(Format format, Grouping grouping, int64_t since, const Node& node,
         std::function<std::string(uid_t)> name_of_user);

  void add(const Record& record);
  void finish();

  // What has been written so far. The caller prints it, and clears it.
  std::string output;

 private:
  struct Total {
    int64_t runs = 0, trespasses = 0;
    double seconds = 0, idle_seconds = 0, reserved_seconds = 0;
  };

  const std::string& user_of(const Record& record);
  std::string label_of(const std::string& gpu) const;
  void add_to_table(const Record& record);
  void add_to_json(const Record& record);
  void add_to_csv(const Record& record);
  void add_to_totals(const Record& record);
  void write_totals();

  Format format_;
  Grouping grouping_;
  int64_t since_;
  std::function<std::string(uid_t)> name_of_user_;
  std::unordered_map<int64_t, std::string> users_;
  std::unordered_map<std::string, std::string> indices_;
  std::unordered_map<std::string, Total> totals_;
  size_t listed_ = 0;
};

}  // namespace gpufence::history
