# These are loaded into programs that have no sanitizer's runtime, so they use no other code of ours either.
foreach(options COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(inherited ${options})
  list(FILTER inherited EXCLUDE REGEX sanitize)
  set_directory_properties(PROPERTIES ${options} "${inherited}")
endforeach()

add_library(gpufence_sim_preload MODULE preload.c)
target_link_libraries(gpufence_sim_preload PRIVATE ${CMAKE_DL_LIBS})
add_library(gpufence_sim_driver MODULE controls.cpp driver.cpp kfd.cpp mig.cpp open_files.cpp state.cpp)
# linux/kfd_ioctl.h includes this header for its integer types alone, and Debian's kernel headers lack it.
file(CONFIGURE OUTPUT include/drm/drm.h CONTENT "#include <linux/types.h>\n")
target_include_directories(gpufence_sim_driver SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/include")

foreach(name preload driver)
  set_target_properties(gpufence_sim_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gpufence/sim")
  install(TARGETS gpufence_sim_${name} LIBRARY DESTINATION lib/gpufence/sim)
  add_dependencies(gpufence-sim gpufence_sim_${name})
endforeach()
