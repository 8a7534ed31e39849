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

add_executable(gpufence-sim cgroup.cpp layout.cpp main.cpp mounts.cpp)
target_link_libraries(gpufence-sim PRIVATE gpufence_sim_spec)
install(TARGETS gpufence-sim)

# In a folder of its own, where no loader looks: it must never pass for the real library.
add_library(gpufence_sim_nvml MODULE nvml.cpp)
target_link_libraries(gpufence_sim_nvml PRIVATE gpufence_core)
target_link_options(gpufence_sim_nvml PRIVATE LINKER:-soname,libnvidia-ml.so.1 LINKER:--exclude-libs,ALL)
set_target_properties(gpufence_sim_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gpufence/sim")
install(TARGETS gpufence_sim_nvml LIBRARY DESTINATION lib/gpufence/sim)

add_library(gpufence_sim_cuda MODULE cuda.c)
target_link_libraries(gpufence_sim_cuda PRIVATE ${CMAKE_DL_LIBS})
target_link_options(gpufence_sim_cuda PRIVATE LINKER:-soname,libcuda.so.1)
set_target_properties(gpufence_sim_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gpufence/sim")
install(TARGETS gpufence_sim_cuda LIBRARY DESTINATION lib/gpufence/sim)
add_dependencies(gpufence-sim gpufence_sim_cuda)

add_executable(gpufence-probe probe.c)
