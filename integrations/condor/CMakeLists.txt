add_executable(condor-wrapper wrapper.c)
add_executable(condor-launch launch.cpp)
target_link_libraries(condor-launch PRIVATE gpufence_core)
set_target_properties(condor-wrapper condor-launch PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/gpufence")

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS -static)
check_c_source_compiles("int main(void) { return 0; }" GPUFENCE_HAS_STATIC_LIBC)
if(GPUFENCE_HAS_STATIC_LIBC)
  # Sanitizers need the dynamic loader.
  target_compile_options(condor-wrapper PRIVATE -fno-sanitize=all)
  target_link_options(condor-wrapper PRIVATE -static -fno-sanitize=all)
else()
  message(WARNING "There is no static C library (glibc-static): a job's LD_PRELOAD will reach the HTCondor wrapper")
endif()

install(TARGETS condor-wrapper condor-launch DESTINATION libexec/gpufence)
