add_executable(compare compare.cpp)
set_target_properties(compare PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(compare PRIVATE gpufence_core)
