# The unit tests replay the seeds through these objects. scripts/fuzz links them with libFuzzer.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL harness.cpp targets.cpp "${PROJECT_SOURCE_DIR}/src/cli/command.cpp"
                                                 "${PROJECT_SOURCE_DIR}/src/cli/spelling.cpp")
target_include_directories(fuzz_targets PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
target_link_libraries(fuzz_targets PUBLIC gpufence_core gpufence_sim_spec)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer-no-link")
  add_executable(fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # fmt is not ours, and tracing its every comparison would take most of the time.
  set_source_files_properties("${PROJECT_SOURCE_DIR}/src/base/format.cpp" TARGET_DIRECTORY gpufence_core PROPERTIES
                              COMPILE_OPTIONS "-fno-sanitize=fuzzer-no-link,undefined" SKIP_PRECOMPILE_HEADERS ON)
endif()
