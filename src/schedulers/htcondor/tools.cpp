#include "schedulers/htcondor/tools.h"

#include <array>

#include "base/json.h"
#include "schedulers/htcondor/grant.h"

namespace gpufence {
namespace {

Result<AttributeOption::Value> attribute_of(const Environment& environment, const char* variable,
                                            const std::string& name) {
  const std::optional<std::string> written = TRY(read_condor_ad(environment, variable)).find(name);
  if (!written) {
    return fail("the ClassAd {} has no attribute '{}'", environment.get(variable).value_or(""), name)
        .with_code(ENODATA);
  }
  const Json value = classad_value(*written);
  return AttributeOption::Value{value, string_in(value).value_or(*written)};
}

constexpr std::array kAttributeOptions{
    AttributeOption{"job-ad", "print an attribute of this HTCondor job's ClassAd", "ClassAds",
                    [](const Environment& environment, const std::string& name) {
                      return attribute_of(environment, kJobAdVariable, name);
                    }},
    AttributeOption{"machine-ad", "print an attribute of its slot's ClassAd", "ClassAds",
                    [](const Environment& environment, const std::string& name) {
                      return attribute_of(environment, kMachineAdVariable, name);
                    }}};

}  // namespace

const Tools& htcondor_tools() {
  static constexpr Tools kTools{.scheduler = htcondor_scheduler,
                                .setup = {"condor", condor_setup, condor_check},
                                .linter = &kCondorLinter,
                                .adviser = &kCondorAdviser,
                                .attribute_options = kAttributeOptions,
                                .short_label = [](const Job& job) { return "condor " + job.id; }};
  return kTools;
}

}  // namespace gpufence
