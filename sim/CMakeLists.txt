# The built-in nodes become a table of {name, JSON text} inside the program.
file(GLOB node_files CONFIGURE_DEPENDS nodes/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${node_files})
set(node_table "")
foreach(node_file IN LISTS node_files)
  get_filename_component(node_name "${node_file}" NAME_WE)
  file(READ "${node_file}" node_text)
  string(APPEND node_table "{\"${node_name}\", R\"json(${node_text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT nodes.inc CONTENT "@node_table@" @ONLY)

add_library(gpufence_sim_spec STATIC spec.cpp)
target_include_directories(gpufence_sim_spec PRIVATE "${CMAKE_CURRENT_BINARY_DIR}" INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(gpufence_sim_spec PUBLIC gpufence_core)

add_executable(gpufence-sim cgroup.cpp layout.cpp libraries.cpp main.cpp mounts.cpp)
target_link_libraries(gpufence-sim PRIVATE gpufence_sim_spec)
install(TARGETS gpufence-sim)

add_subdirectory(driver)

add_executable(gpufence-probe probe.c)
add_executable(gpufence-cuda-probe cuda_probe.c)
target_link_libraries(gpufence-cuda-probe PRIVATE ${CMAKE_DL_LIBS})
