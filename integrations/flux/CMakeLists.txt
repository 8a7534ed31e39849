add_library(flux_gpufence MODULE plugin.c)
target_link_libraries(flux_gpufence PRIVATE ${CMAKE_DL_LIBS})
# Flux's shell has no sanitizer's runtime.
target_compile_options(flux_gpufence PRIVATE -fno-sanitize=all)
target_link_options(flux_gpufence PRIVATE -fno-sanitize=all)
set_target_properties(flux_gpufence PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gpufence")
install(TARGETS flux_gpufence LIBRARY DESTINATION lib/gpufence)
