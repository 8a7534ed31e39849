# Man pages and shell completions, made from the commands' own tables of options.
add_executable(generate-manual generate.cpp "$<FILTER:$<TARGET_OBJECTS:gpufence>,EXCLUDE,/cli/main\\.cpp\\.o$>")
add_dependencies(generate-manual gpufence)
target_include_directories(generate-manual PRIVATE "${PROJECT_BINARY_DIR}/src")
target_link_libraries(generate-manual PRIVATE gpufence_core)
set_target_properties(generate-manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

set(share "${PROJECT_BINARY_DIR}/share")
set(folders man bash-completion zsh fish)
list(TRANSFORM folders PREPEND "${share}/")
file(GLOB templates CONFIGURE_DEPENDS templates/*)
add_custom_command(
  OUTPUT generated
  COMMAND "${CMAKE_COMMAND}" -E rm -rf ${folders}
  COMMAND generate-manual "${PROJECT_VERSION}" "${CMAKE_CURRENT_SOURCE_DIR}/templates" "${share}"
  COMMAND "${CMAKE_COMMAND}" -E touch generated
  DEPENDS generate-manual ${templates}
  COMMENT "Generating man pages and completions"
  VERBATIM)
add_custom_target(manual ALL DEPENDS generated)

install(DIRECTORY ${folders} DESTINATION share)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs/" DESTINATION share/doc/gpufence)
