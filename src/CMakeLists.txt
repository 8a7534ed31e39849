file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cpp)
set(cli_sources ${core_sources})
list(FILTER cli_sources INCLUDE REGEX "/src/cli/([a-z_]+/)?[a-z_0-9]+\\.cpp$")
list(REMOVE_ITEM core_sources ${cli_sources})
list(FILTER core_sources EXCLUDE REGEX "/main\\.cpp$")

add_library(gpufence_core STATIC ${core_sources})
target_include_directories(gpufence_core PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(gpufence_core PUBLIC ${CMAKE_DL_LIBS} "${YAML_LIBRARY}")

add_executable(gpufence ${cli_sources})
gpufence_table("${CMAKE_CURRENT_SOURCE_DIR}/cli/commands" "${CMAKE_CURRENT_BINARY_DIR}/cli/commands.inc")
gpufence_table("${CMAKE_CURRENT_SOURCE_DIR}/cli/setup" "${CMAKE_CURRENT_BINARY_DIR}/cli/setup.inc")
target_include_directories(gpufence PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(gpufence PRIVATE GPUFENCE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpufence PRIVATE gpufence_core)
# Linked side by side, the layers that every launch runs take fewer page faults, and half a MiB less memory.
set(launch_layers "/src/CMakeFiles/gpufence_core.dir/(base|process|node|plan|fence|holds|policy|launch)/")
target_sources(gpufence PRIVATE "$<FILTER:$<TARGET_OBJECTS:gpufence_core>,INCLUDE,${launch_layers}>")
# The functions that a launch runs come first, which saves another 1.5 MiB. gold and mold cannot read the list.
include(CheckLinkerFlag)
set(launch_order "${PROJECT_SOURCE_DIR}/cmake/launch-order.ld")
check_linker_flag(CXX "LINKER:-T,${launch_order}" GPUFENCE_CAN_ORDER_FUNCTIONS)
if(GPUFENCE_CAN_ORDER_FUNCTIONS AND CMAKE_BUILD_TYPE STREQUAL "Release")
  target_link_options(gpufence PRIVATE "LINKER:-T,${launch_order}")
  set_property(TARGET gpufence APPEND PROPERTY LINK_DEPENDS "${launch_order}")
endif()
install(TARGETS gpufence RUNTIME DESTINATION bin)

# src/X/NAME.py becomes the string literal "X/NAME.py.inc", so that the program needs no file beside it.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
foreach(script IN LISTS scripts)
  file(READ "${script}" content)
  file(CONFIGURE OUTPUT "${script}.inc" CONTENT "R\"python(@content@)python\"\n" @ONLY)
endforeach()
set_property(SOURCE ray/node.cpp PROPERTY INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

# A scheduler's folder declares its own settings.
file(GLOB declared CONFIGURE_DEPENDS schedulers/*/settings.inc)
list(TRANSFORM declared REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" lines ${declared})
file(CONFIGURE OUTPUT scheduler_settings.inc CONTENT "${lines}")
set_property(SOURCE formats/config.cpp PROPERTY INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

# Root's programs. Each takes from the library only the files that it uses, which .ci/privileged counts.
foreach(part service monitor)
  add_executable(gpufence-${part} ${part}/main.cpp)
  target_link_libraries(gpufence-${part} PRIVATE gpufence_core)
  set_target_properties(gpufence-${part} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/gpufence")
  install(TARGETS gpufence-${part} DESTINATION libexec/gpufence)
  add_dependencies(gpufence gpufence-${part})
endforeach()
